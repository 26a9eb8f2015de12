#include "weights_layout.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <tenure/internal/model_walk.hpp>
#include <tenure/internal/round_up.hpp>

namespace tenure::detail {
namespace {

void require_known_members(const Model& model, const std::vector<ParameterGroup>& groups) {
  std::set<std::string> known;
  for (const PlacedLayer& layer : model.layers()) known.insert(layer.place);
  for (const auto& [name, parameter] : model.weights()) {
    known.insert({name, name.substr(0, name.rfind('.'))});
  }
  for (std::size_t index = 0; index < groups.size(); ++index) {
    for (const std::string& member : groups[index].members) {
      if (known.contains(member)) continue;
      fail("Session", "parameter group ", index, " names \"", member,
           "\", which is neither a parameter of the model nor the place of a layer");
    }
  }
}

bool names(const ParameterGroup& group, const std::string& parameter) {
  return std::ranges::any_of(group.members, [&](const std::string& member) {
    return parameter == member || parameter.starts_with(member + ".");
  });
}

/// Segments in their order: the session's, each group's, the statistics, and the rest.
class Sorter {
 public:
  explicit Sorter(const SessionOptions& options) : options_(options) {}

  [[nodiscard]] std::size_t statistics() const { return options_.groups.size() + 1; }
  [[nodiscard]] std::size_t frozen() const { return statistics() + 1; }

  [[nodiscard]] std::size_t segment_of(const std::string& name, Role role) const {
    if (!options_.optimizer || role == Role::constant) return frozen();
    if (role == Role::bias && options_.freeze_biases) return frozen();
    if (role == Role::statistic) {  // A layer's two go together.
      const std::string place = name.substr(0, name.rfind('.'));
      const bool is_frozen = group_of(inside(place, kRunningMean)) == frozen() ||
                             group_of(inside(place, kRunningVariance)) == frozen();
      return is_frozen ? frozen() : statistics();
    }
    return group_of(name);
  }

 private:
  [[nodiscard]] std::size_t group_of(const std::string& name) const {
    for (std::size_t segment = options_.groups.size(); segment > 0; --segment) {
      const ParameterGroup& group = options_.groups[segment - 1];
      if (!names(group, name)) continue;
      if (group.frozen) return frozen();
      return has_own_rate(group) ? segment : 0;
    }
    return 0;
  }

  const SessionOptions& options_;
};

Copy2D rectangle(const Slot& slot, std::size_t from_pitch, std::size_t to_pitch) {
  return {static_cast<std::size_t>(slot.rows()), static_cast<std::size_t>(slot.columns()),
          from_pitch, to_pitch};
}

}  // namespace

WeightsLayout::WeightsLayout(const Model& model, const SessionOptions& options) {
  require_known_members(model, options.groups);
  const Sorter sorter(options);
  struct Member {
    std::string name;
    Shape shape;
    bool is_table;
  };
  std::vector<std::vector<Member>> members(sorter.frozen() + 1);
  for_each_parameter(model.root, [&](const std::string& name, const Parameter& given, Role role) {
    auto& own = members[sorter.segment_of(name, role)];
    const bool is_table = role == Role::table;  // Tables come last in a segment.
    const auto place =
        is_table ? own.end()
                 : std::ranges::partition_point(own, std::logical_not{}, &Member::is_table);
    own.insert(place, {name, given.shape(), is_table});
  });

  for (std::size_t segment = 0; segment < members.size(); ++segment) {
    const std::int64_t offset = size;
    std::int64_t first_table = size;
    for (const auto& [name, shape, is_table] : members[segment]) {
      const Slot slot{shape, size};
      slots.emplace(name, slot);
      size += round_up(slot.reserved_size(), kSlotAlignment);
      if (!is_table) first_table = size;
    }
    if (segment < sorter.statistics()) {
      groups.push_back({offset, size - offset});
      table_sizes.push_back(size - first_table);
    }
    if (segment == sorter.statistics()) statistics = {offset, size - offset};
  }
}

// Plain copies are the faster kind, so they are used where no padding lies between the rows.

void Slot::write(Tensor<float>& flat, const Parameter& parameter) const {
  const auto count = static_cast<std::size_t>(shape.elements());
  const bool is_float = parameter.storage() == Storage::float32;
  const std::vector<float> converted = is_float ? std::vector<float>() : parameter.to_floats();
  const std::span values(
      is_float ? reinterpret_cast<const float*>(parameter.bytes().data()) : converted.data(),
      count);
  if (rows() == 1 || size() == shape.elements()) {
    flat.flat().slice(offset, count).memcpy(values);
  } else {
    flat.flat()
        .slice(offset, size())
        .memcpy_2d(values, rectangle(*this, columns(), pitch_for(columns())));
  }
}

Parameter Slot::read(const Tensor<float>& flat) const {
  const auto count = static_cast<std::size_t>(shape.elements());
  std::vector<std::byte> bytes(count * sizeof(float));
  const std::span values(reinterpret_cast<float*>(bytes.data()), count);
  if (rows() == 1 || size() == shape.elements()) {
    flat.flat().slice(offset, count).memcpy_to(values);
  } else {
    flat.flat()
        .slice(offset, size())
        .memcpy_2d_to(values, rectangle(*this, pitch_for(columns()), columns()));
  }
  return {shape, Storage::float32, std::move(bytes)};
}

}  // namespace tenure::detail
