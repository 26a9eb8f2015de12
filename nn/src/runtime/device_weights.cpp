#include "device_weights.hpp"

#include <tenure/internal/model_walk.hpp>
#include <tenure/tensor/operations.hpp>

namespace tenure::detail {
namespace {

template <class T>
TensorView<T> allocate(std::int64_t count, const Venue& venue) {
  return Tensor<T>(venue.pool, {count}, venue.stream).view();
}

}  // namespace

DeviceWeights::DeviceWeights(const Model& model, const SessionOptions& options, const Venue& venue)
    : layout_(model, options),
      stream_(venue.stream),
      memory_(venue.pool, {layout_.size}, stream_),
      values_(memory_.view()),
      narrow_(allocate<BFloat16>(venue.precision == Precision::bf16 ? layout_.size : 0, venue)),
      message_(allocate<float>(
          layout_.trained_size() + (venue.group != nullptr ? kSlotAlignment : 0), venue)),
      gradients_(message_.slice(0, 0, layout_.trained_size())),
      pending_(allocate<float>(layout_.statistics.size, venue)),
      uploaded_(model.weights()) {
  fill(values_, 0.0F, stream_);
  fill(message_, 0.0F, stream_);
  upload(uploaded_);
}

const Slot& DeviceWeights::slot(std::string_view name) const {
  const auto found = layout_.slots.find(name);
  if (found == layout_.slots.end()) fail("Session", "the model has no parameter ", name);
  return found->second;
}

Mounted DeviceWeights::mounted(const Slot& slot) const {
  const auto within = [&slot]<class T>(const TensorView<T>& flat, std::int64_t first) {
    const std::int64_t offset = slot.offset - first;
    if (offset < 0 || offset >= flat.size()) return Matrix{};
    return Matrix{flat.get() + offset, slot.rows(), slot.columns(), pitch_for(slot.columns()),
                  flat.dtype()};
  };
  return {within(values_, 0), within(narrow_, 0), within(gradients_, 0),
          within(pending_, layout_.statistics.offset)};
}

Mounted DeviceWeights::mounted(std::string_view name) const { return mounted(slot(name)); }

Mounted DeviceWeights::mounted(const Segment& segment) const {
  return mounted(Slot{{segment.size}, segment.offset});
}

void DeviceWeights::lend_to(Program& program, Access access) const {
  program.uses(region_of(values_), access);
  program.uses(region_of(narrow_), access);
}

TensorView<float> DeviceWeights::value(std::string_view name) const {
  return slot(name).in(values_);
}

TensorView<float> DeviceWeights::gradient(std::string_view name) const {
  if (!mounted(name).gradient) fail("Session::gradient", name, " is not being trained");
  return slot(name).in(gradients_);
}

void DeviceWeights::upload(const Weights& weights) {
  require_matching("Session::set_weights", weights, uploaded_);
  Weights kept = weights;
  for (const auto& [name, slot] : layout_.slots) slot.write(memory_, weights.at(name));
  if (narrow_.size() > 0) cast(values_, narrow_, stream_);
  if (pending_.size() > 0) {
    cast(values_.slice(0, layout_.statistics.offset, pending_.size()), pending_, stream_);
  }
  uploaded_ = std::move(kept);
}

Weights DeviceWeights::download(Weights weights) const {
  require_matching("Session::sync_to", uploaded_, weights);
  for (const auto& [name, slot] : layout_.slots) {
    if (slot.offset < layout_.statistics.end()) weights.at(name) = slot.read(memory_);
  }
  return weights;
}

}  // namespace tenure::detail
