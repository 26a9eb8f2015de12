// What only a GPU has: a choice of kernels, and room for huge arrays.
#include <array>
#include <cmath>
#include <functional>

#include <cuda_runtime_api.h>

#include <tenure/internal/cuda_call.hpp>

#include "cross_entropy/launch_cuda.hpp"
#include "cross_entropy_case.hpp"
#include "support/ptx_version.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

using Choice = std::array<std::int64_t, 4>;

/// The part of a call's plan that decides which code runs.
Choice choice_for(const CrossEntropyCase& call, const detail::GpuLimits& gpu) {
  using namespace tenure::detail;
  static int anywhere = 0;
  const bool has_labels = is_index(call.target_type);
  CrossEntropyJob job{call.type,
                      has_labels ? call.type : call.target_type,
                      call.rows,
                      call.classes,
                      {&anywhere, call.classes}};
  if (!has_labels) job.probabilities = job.logits;
  if (call.has_extras) job.log_softmax = job.logits;
  const CrossEntropyPlan plan = plan_for(job, gpu);
  if (const auto* tile = std::get_if<ShortRowsPlan>(&plan)) return {tile->lanes};
  const auto& row = std::get<LongRowsPlan>(plan);
  return {0, row.threads, row.cluster, row.pieces_per_block};
}

/// Checks the row lengths on both sides of every change of plan, up to `longest`.
void check_boundaries(const OnDevice& on, CrossEntropyCase call, std::int64_t longest) {
  const detail::CurrentDevice current(on.device);
  const detail::GpuLimits gpu = detail::limits_of(on.device);
  int boundaries = 0;
  for (CrossEntropyCase shorter = call; ++call.classes <= longest; shorter = call) {
    if (choice_for(shorter, gpu) == choice_for(call, gpu)) continue;
    ++call.seed;
    check_case(on, shorter);
    check_case(on, call);
    ++boundaries;
  }
  BOOST_CHECK_GT(boundaries, 0);
}

/// While it lives, a GPU is taken for one with a single, small multiprocessor.
class TinyGpu {
 public:
  TinyGpu(Device device, bool has_clusters)
      : current_(device), device_(device), real_(detail::limits_of(device)) {
    detail::assume_limits(device, {1, 48 << 10, has_clusters ? real_.cluster : 1});
  }
  TinyGpu(const TinyGpu&) = delete;
  TinyGpu& operator=(const TinyGpu&) = delete;
  ~TinyGpu() { detail::assume_limits(device_, real_); }

 private:
  detail::CurrentDevice current_;
  Device device_;
  detail::GpuLimits real_;
};

std::int64_t elements_in(std::int64_t bytes, DType type) {
  return bytes / static_cast<std::int64_t>(size_of(type));
}

/// The whole against its own eighths, which need neither large offsets nor several rounds a block.
template <class T>
void check_in_parts(const OnDevice& on, std::int64_t rows, std::int64_t classes) {
  Tensor<T> logits(on.pool, {rows, classes}, on.stream);
  fill_random(logits, Normal{.deviation = 2}, on.stream);
  const auto labels = upload(on, {rows}, random_labels(rows, classes, 1));
  Tensor<T> gradient(on.pool, logits.shape(), on.stream);
  fill(gradient, T(9), on.stream);
  LossWorkspace workspace(on.pool, on.stream);
  const CrossEntropyOptions options{Reduction::sum};
  const double whole =
      cross_entropy_with_gradient(logits, labels, gradient, workspace, on.stream, options).read();
  BOOST_CHECK_EQUAL(cross_entropy(logits, labels, workspace, on.stream, options).read(), whole);

  double of_parts = 0;
  for (std::int64_t first = 0; first < rows; first += (rows / 8) + 1) {
    const std::int64_t count = std::min((rows / 8) + 1, rows - first);
    const auto part = logits.slice(0, first, count);
    of_parts += cross_entropy_with_gradient(part, labels.slice(0, first, count), part, workspace,
                                            on.stream, options)
                    .read();
  }
  check_close(whole, of_parts, 1e-6);
  BOOST_CHECK_EQUAL(mse(logits, gradient, workspace, on.stream, {Reduction::sum}).read(), 0);

  // Zeros would agree with zeros. For normal logits and random labels, the mean loss lies between
  // log(classes) and that plus half the variance, and a row's squared gradient norm is about 1.
  const double excess = (whole / static_cast<double>(rows)) - std::log(classes);
  BOOST_CHECK_GT(excess, 0.5);
  BOOST_CHECK_LT(excess, 2.1);
  fill(logits, T(0), on.stream);
  const double squares = mse(logits, gradient, workspace, on.stream, {Reduction::sum}).read();
  check_close(squares / static_cast<double>(rows), 1.1, 0.2);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(loss_kernels)

// The tests below take the cluster size from the library, and would pass without running a cluster.
GPU_TEST(clusters_are_used_if_the_gpu_and_the_build_have_them) {
  const detail::CurrentDevice current(device);
  const int version = ptx_version();
  BOOST_REQUIRE_GT(version, 0);
  const bool has_clusters =
      version >= 90 && detail::attribute_of(device, cudaDevAttrClusterLaunch) != 0;
  BOOST_CHECK_EQUAL(detail::limits_of(device).cluster > 1, has_clusters);
}

GPU_TEST(few_rows_are_right_at_every_change_of_plan) {
  constexpr std::int64_t kLongest = 2 << 20;  // In bytes: more than a cluster holds.
  for (const DType type : {DType::float32, DType::bfloat16}) {
    check_boundaries(*this, {.rows = 2, .classes = 1, .type = type, .is_in_place = true},
                     elements_in(kLongest, type));
  }
  check_boundaries(*this, {.rows = 2, .classes = 1, .type = DType::float64, .smoothing = 0.25},
                   elements_in(2 * kLongest, DType::float64));
  check_boundaries(*this,
                   {.rows = 2,
                    .classes = 1,
                    .type = DType::float16,
                    .target_type = DType::float32,
                    .has_weights = true,
                    .has_extras = true,
                    .output_layout = {.offset = 1}},
                   kLongest / 6);
}

// With rows enough to fill the GPU, each gets fewer threads.
GPU_TEST(many_rows_are_right_at_every_change_of_plan) {
  for (const DType type : {DType::float32, DType::bfloat16}) {
    for (const auto& [rows, bytes] : {std::pair(17'001, 600), {2201, 4200}, {133, 70'000}}) {
      check_boundaries(*this, {.rows = rows, .classes = elements_in(bytes / 8, type), .type = type},
                       elements_in(bytes, type));
    }
  }
}

GPU_TEST(many_rows_are_right_with_any_options) {
  Dice dice(3);
  for (int round = 0; round < 40; ++round) {
    const std::int64_t classes = dice.up_to(200);
    const std::int64_t rows = std::max<std::int64_t>(17'000, 1'200'000 / classes) + dice.below(99);
    check_case(*this, with_random_options({rows, classes, kFloatTypes[round % 4]}, dice));
  }
}

// Small enough for racecheck, this reaches each kind of plan with each set of features.
GPU_TEST(every_plan_is_right_on_a_tiny_gpu) {
  // Rows, and bytes in each: several rounds of a tile, every team, a block, clusters, pieces.
  const std::pair<int, int> sizes[] = {{4100, 8},   {131, 40},   {130, 300},  {70, 400},
                                       {33, 1000},  {17, 2000},  {9, 4000},   {5, 8000},
                                       {3, 13'000}, {2, 50'000}, {1, 360'000}};
  Dice dice(4);
  for (const bool has_clusters : {true, false}) {
    const TinyGpu tiny(device, has_clusters);
    for (const auto& [rows, bytes] : sizes) {
      if (!has_clusters && bytes != 50'000) continue;  // One block, with several pieces.
      for (const DType type : {DType::float32, DType::bfloat16}) {
        CrossEntropyCase call{rows, elements_in(bytes, type) + dice.below(2), type};
        check_case(*this, call);
        call.smoothing = 0.125;
        check_case(*this, call);
        call = with_random_options(call, dice);
        call.has_extras = true;
        check_case(*this, call);
      }
    }
  }
}

GPU_TEST(huge_arrays_agree_with_their_parts) {
  check_in_parts<float>(*this, 9'000'001, 10);
  check_in_parts<float>(*this, 300'001, 2001);
  check_in_parts<Half>(*this, 65'537, 4101);
  check_in_parts<BFloat16>(*this, 42'732, 50'257);  // Over 2^31 elements.
}

GPU_TEST(a_callers_own_graph_replays_on_their_own_memory) {
  cudaStream_t native = nullptr;
  BOOST_REQUIRE_EQUAL(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking), cudaSuccess);
  const Stream borrowed = Stream::borrow(device, native);
  LossWorkspace workspace(pool, borrowed);
  constexpr std::int64_t kClasses = 40'000;
  DevicePtr<float> floats(device, (2 * kClasses) + 1);
  DevicePtr<int> ints(device, 2);
  const TensorView<float> logits(DeviceSpan<float>(device, floats.get() + 1, 2 * kClasses),
                                 {2, kClasses});
  const TensorView<const int> labels(DeviceSpan<int>(device, ints.get(), 2), {2});
  const TensorView<float> loss(DeviceSpan<float>(device, floats.get(), 1), Shape());

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  BOOST_REQUIRE_EQUAL(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal), cudaSuccess);
  cross_entropy_with_gradient(logits, labels, logits, workspace, borrowed, {.ignore_index = -1},
                              {.loss = loss});
  BOOST_REQUIRE_EQUAL(cudaStreamEndCapture(native, &graph), cudaSuccess);
  BOOST_REQUIRE_EQUAL(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  for (const int second : {-1, 5}) {
    floats.fill(0);
    ints.memcpy(std::array{0, second});
    BOOST_CHECK_EQUAL(cudaGraphLaunch(executable, native), cudaSuccess);
    BOOST_CHECK_EQUAL(cudaStreamSynchronize(native), cudaSuccess);
    check_close(floats.read_to_vec(2),
                {std::log(kClasses), ((1.0 / kClasses) - 1) / (second < 0 ? 1 : 2)});
    check_close(floats.read_to_vec(3).back() * double{kClasses}, second < 0 ? 1 : 0.5);
  }
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(native);
}

BOOST_AUTO_TEST_SUITE_END()
