// The choice of path, and the narrow kernel's shared memory, for GPUs that are only described.
#include <algorithm>

// As <windows.h> does.
#define small char  // NOLINT(readability-identifier-naming)
#include <tenure/nn.hpp>
static_assert(tenure::Path::small_batch != tenure::Path::general && sizeof(small) == 1);
#undef small

#include "fused/fused_plan.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

using detail::FusedGpu;

constexpr FusedGpu kHopper{132, 227 << 10, 228 << 10};
constexpr FusedGpu kConsumerCard{128, 99 << 10, 100 << 10};
constexpr FusedGpu kTuring{40, 64 << 10, 64 << 10, false};

std::optional<detail::FusedChoice> choice_for(const Model& model, const SessionOptions& options,
                                              std::int64_t rows, const FusedGpu& gpu,
                                              bool trains = true) {
  detail::DeviceModel described(model, MemoryPool(Device::cpu()), Stream(Device::cpu()), options);
  described.gpu = gpu;
  return choose_fused(described, rows, trains);
}

std::string_view path_for(const Model& model, const SessionOptions& options, std::int64_t rows,
                          const FusedGpu& gpu = kHopper, bool trains = true) {
  const auto choice = choice_for(model, options, rows, gpu, trains);
  return name_of(choice ? choice->path : Path::general);
}

SessionOptions at(Precision precision) { return {.optimizer = Adam{}, .precision = precision}; }

/// Each array that the kernel keeps in shared memory: where it starts, and the bytes that it needs.
std::vector<std::pair<int, int>> arrays_in(const detail::FusedChoice& choice) {
  const detail::NarrowLayout& layout = choice.layout;
  const int rows = layout.shape.tile_rows;
  std::vector<std::pair<int, int>> arrays{
      {layout.arriving_inputs_at, 4 * rows * choice.job.layers[0].inputs},
      {layout.arriving_targets_at, 4 * rows * layout.outputs},
      {layout.outputs_at, 4 * rows * (layout.outputs + 4)},
      {layout.gradient_table_at, 16 * layout.gradient_tiles},
      {layout.bias_sums_at, 4 * 128 * choice.job.depth}};
  for (int index = 0; index < choice.job.depth; ++index) {
    const auto& place = layout.layers[index];
    const auto& layer = choice.job.layers[index];
    BOOST_CHECK(place.input_pitch >= 2 * layer.inputs && place.output_pitch >= 2 * layer.outputs);
    arrays.insert(arrays.end(), {{place.weights_at, layer.outputs * place.input_pitch},
                                 {place.bias_at, 4 * layer.outputs},
                                 {place.inputs_at, rows * place.input_pitch},
                                 {place.derivatives_at, rows * place.output_pitch}});
  }
  std::ranges::sort(arrays);
  return arrays;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(paths)

BOOST_AUTO_TEST_CASE(follow_the_model_the_batch_and_the_gpu) {
  using enum Precision;
  const Model narrow = make_mlp({32, 128, 128, 128, 16});
  BOOST_CHECK_EQUAL(path_for(narrow, at(bf16), 1 << 20), "narrow");
  BOOST_CHECK_EQUAL(path_for(narrow, at(bf16), 1), "narrow");
  BOOST_CHECK_EQUAL(path_for(narrow, at(fp32), 512), "small");
  BOOST_CHECK_EQUAL(path_for(narrow, at(fp32), 513), "general");
  BOOST_CHECK_EQUAL(path_for(narrow, at(fp32), 8, kHopper, false), "general");
  BOOST_CHECK_EQUAL(path_for(narrow, at(bf16), 8, FusedGpu{}), "general");
  BOOST_CHECK_EQUAL(path_for(narrow, at(bf16), 8, kTuring), "small");
  BOOST_CHECK_EQUAL(path_for(make_mlp({8, 8, 8}), at(bf16), 5000, kTuring), "general");
  BOOST_CHECK_EQUAL(path_for(narrow, at(bf16), 5000, kConsumerCard), "general");
  BOOST_CHECK_EQUAL(path_for(make_mlp({32, 64, 64, 64, 16}), at(bf16), 5000, kConsumerCard),
                    "narrow");
  BOOST_CHECK_EQUAL(path_for(make_mlp({32, 129, 16}), at(bf16), 5000), "general");
  BOOST_CHECK_EQUAL(path_for(make_mlp({784, 256, 128, 10}), at(bf16), 128), "small");
  BOOST_CHECK_EQUAL(path_for(make_mlp({2048, 2048, 10}), at(fp32), 1), "general");
  BOOST_CHECK_EQUAL(path_for(embedding_model(), at(bf16), 8), "general");

  for (const Activation activation : kActivations) {
    BOOST_CHECK_EQUAL(path_for(make_mlp({2, 64, 3}, {.activation = activation}), at(bf16), 5000),
                      "narrow");
  }
  SessionOptions options = at(bf16);
  for (const Objective& objective :
       std::vector<Objective>{Mse{}, BceWithLogits{}, L1{}, Huber{}, RelativeL2{}}) {
    options.objective = objective;
    BOOST_CHECK_EQUAL(path_for(narrow, options, 5000), "narrow");
  }
  options.class_weights.assign(16, 2);
  BOOST_CHECK_EQUAL(path_for(narrow, options, 5000), "general");
  BOOST_CHECK_EQUAL(path_for(narrow, options, 5000, kHopper, false), "narrow");
}

BOOST_AUTO_TEST_CASE(shared_memory_holds_every_array_apart_and_fits_the_gpu) {
  int planned = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::vector<std::int64_t> widths =
        random_labels(3 + (seed % 7), seed % 3 == 0 ? 128 : 64, seed);
    for (std::int64_t& width : widths) ++width;
    const FusedGpu& gpu = seed % 2 == 0 ? kHopper : kConsumerCard;
    const auto choice = choice_for(make_mlp(widths), at(Precision::bf16), 1 << 20, gpu);
    if (!choice) continue;
    ++planned;
    int end = 0;
    for (const auto& [start, bytes] : arrays_in(*choice)) {
      BOOST_CHECK(start >= end && start % 16 == 0);
      end = start + bytes;
    }
    const detail::NarrowLayout& layout = choice->layout;
    BOOST_CHECK(end <= layout.shared_bytes && layout.shared_bytes <= gpu.shared_bytes_per_block);
    BOOST_CHECK_GE(layout.blocks, gpu.multiprocessors);
    BOOST_CHECK_LE(layout.blocks / gpu.multiprocessors * (layout.shared_bytes + 1024),
                   gpu.shared_bytes_per_multiprocessor);
  }
  BOOST_CHECK_GT(planned, 100);
}

BOOST_AUTO_TEST_SUITE_END()
