// Times linear cross-entropy for bench/run, in bfloat16. Prints two lines for each case: Tenure's
// time, and that of the three bare products.
//
// usage: linear_losses lce.ROWSxWIDTHxCLASSES[.FORM]...
//
// With no form it is the mean loss and both gradients. "lean" has 128 MiB of scratch, "ignoring"
// ignores half the rows, "frozen" has no gradient of the weights, and "capped" has a bias, a soft
// cap and a z-loss.
#include <cmath>
#include <iostream>
#include <regex>
#include <span>
#include <string>

#include <tenure/loss.hpp>

#include "timing.hpp"

namespace {

using namespace tenure;

class LinearBench {
 public:
  LinearBench(std::int64_t rows, std::int64_t width, std::int64_t classes)
      : rows_(rows),
        width_(width),
        classes_(classes),
        padded_weights_(random({(classes + 63) / 64 * 64, width}, 1 / std::sqrt(width))),
        hidden_(random({rows, width}, 1)),
        labels_(pool_, {rows}, stream_) {
    Tensor<float> draws(pool_, {rows}, stream_);
    fill_random(draws, Uniform{.high = static_cast<double>(classes - 1)}, stream_);
    cast(draws, labels_, stream_);
  }

  void time_tenure(const std::string& form) {
    const auto weights = padded_weights_.slice(0, 0, classes_);
    LinearCrossEntropyOptions options;
    if (form == "lean") options.scratch_limit = 128 << 20;
    if (form == "capped")
      options = {.bias = random({classes_}, 0.1), .z_loss = 1e-4, .soft_cap = 30};
    if (form == "ignoring") {
      options.ignore_index = -100;
      fill(labels_.slice(0, rows_ / 4, rows_ / 2), std::int64_t{-100}, stream_);
    }
    LinearGradients gradients{Tensor<BFloat16>(pool_, hidden_.shape(), stream_)};
    if (form != "frozen") gradients.weights = Tensor<BFloat16>(pool_, weights.shape(), stream_);

    const MemoryPool scratch(stream_.device());
    LossWorkspace workspace(scratch, stream_);
    const auto call = [&] {
      return linear_cross_entropy_with_gradient(hidden_, weights, labels_, gradients, workspace,
                                                stream_, options);
    };
    // Logits of the variance 1 add a half to the loss of a uniform guess.
    bench::require(std::abs(call().read() - std::log(classes_) - 0.5) < 0.2);
    std::cout << "{\"us\": " << time_of(call)
              << ", \"scratch_mib\": " << (scratch.stats().peak_bytes >> 20) << "}\n";
  }

  void time_floor() {
    Tensor<BFloat16> logits(pool_, {rows_, padded_weights_.shape()[0]}, stream_);
    Tensor<BFloat16> of_hidden(pool_, {rows_, width_}, stream_);
    Tensor<BFloat16> of_weights(pool_, padded_weights_.shape(), stream_);
    const double time = time_of([&] {
      matmul(hidden_, padded_weights_, logits, stream_, {.transpose_b = true, .scratch = pool_});
      matmul(logits, padded_weights_, of_hidden, stream_, {.scratch = pool_});
      matmul(logits, hidden_, of_weights, stream_, {.transpose_a = true, .scratch = pool_});
    });
    std::cout << "{\"us\": " << time << "}\n";
  }

 private:
  Tensor<BFloat16> random(const Shape& shape, double deviation) {
    Tensor<BFloat16> numbers(pool_, shape, stream_);
    fill_random(numbers, Normal{0, deviation, static_cast<std::uint64_t>(shape[0])}, stream_);
    return numbers;
  }

  double time_of(const auto& work) {
    constexpr int kCalls = 3;
    return bench::median_microseconds(7,
                                      [&] {
                                        for (int call = 0; call < kCalls; ++call) work();
                                        stream_.synchronize();
                                      }) /
           kCalls;
  }

  MemoryPool pool_{Device::cuda()};
  Stream stream_{Device::cuda()};
  std::int64_t rows_;
  std::int64_t width_;
  std::int64_t classes_;
  Tensor<BFloat16> padded_weights_;
  Tensor<BFloat16> hidden_;
  Tensor<std::int64_t> labels_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::regex grammar(R"(lce\.(\d+)x(\d+)x(\d+)(?:\.(lean|ignoring|frozen|capped))?)");
  for (const std::string name : std::span(argv + 1, argv + argc)) {
    std::smatch part;
    if (!std::regex_match(name, part, grammar)) throw std::invalid_argument("no case " + name);
    LinearBench own(std::stoll(part[1]), std::stoll(part[2]), std::stoll(part[3]));
    own.time_tenure(part[4]);
    own.time_floor();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "linear_losses: " << error.what() << '\n';
  return 1;
}
