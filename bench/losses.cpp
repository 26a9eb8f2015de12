// Times Tenure's losses for bench/run and bench/sweep. Prints two lines for each case: Tenure's
// time, and the floor's.
//
// usage: losses CASE...
//
// A case is LOSS.TYPE.SHAPE[.FORM], such as ce.bf16.8192x50257.smoothed. With no form it is the
// mean loss and its gradient, with default options and int64 labels.
#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <optional>
#include <regex>
#include <stdexcept>
#include <string>

#include <tenure/loss.hpp>

#include "floors.hpp"
#include "timing.hpp"

namespace {

using namespace tenure;

struct Case {
  std::string loss;
  std::string type;
  std::int64_t rows;
  std::int64_t columns;
  std::string form;
};

Case parse(const std::string& name) {
  static const std::regex grammar(
      R"((ce|mse|bce)\.(f32|bf16)\.(?:(\d+)x)?(\d+))"
      R"((?:\.(forward|smoothed|ignoring|counting|probabilities|replayed))?)");
  std::smatch part;
  if (!std::regex_match(name, part, grammar)) throw std::invalid_argument("no case " + name);
  return {part[1], part[2], part[3].matched ? std::stoll(part[3]) : 1, std::stoll(part[4]),
          part[5]};
}

void require_near(double actual, double expected, double tolerance, const char* what) {
  if (!(std::abs(actual - expected) <= tolerance)) {
    throw std::runtime_error(std::string(what) + " is " + std::to_string(actual) + ", not " +
                             std::to_string(expected));
  }
}

template <class T>
class Bench {
 public:
  Bench(const Case& spec, const MemoryPool& pool, const Stream& stream)
      : spec_(spec),
        stream_(stream),
        workspace_(pool, stream),
        predictions_(pool, {spec.rows, spec.columns}, stream),
        gradient_(pool, predictions_.shape(), stream),
        correct_(pool, Shape(), stream) {
    fill_random(predictions_, Normal{.deviation = 2}, stream);
    const auto columns = static_cast<double>(spec.columns);
    if (spec.loss == "ce" && spec.form != "probabilities") {
      Tensor<double> draws(pool, {spec.rows}, stream);
      fill_random(draws, Uniform{.high = columns, .seed = 1}, stream);
      labels_ = Tensor<std::int64_t>(pool, {spec.rows}, stream);
      cast(draws, labels_, stream);
    } else {
      targets_ = Tensor<T>(pool, predictions_.shape(), stream);
      fill_random(targets_, Uniform{.high = spec.loss == "ce" ? 2 / columns : 1, .seed = 1},
                  stream);
    }
  }

  /// Compares the last row, or its end, with the formula, and the mean with that of the items.
  void check() {
    fill(gradient_, static_cast<T>(NAN), stream_);
    const Loss items = run(Reduction::none);
    const std::int64_t last = spec_.rows - 1;
    if (spec_.loss == "ce") {
      check_cross_entropy(items.view().slice(0, last, 1).read_to_vec().front());
    } else {
      check_element(items.view().slice(0, last, 1).slice(1, spec_.columns - 1, 1).read_to_vec()[0]);
    }
    const double expected = mean(items.view(), workspace_, stream_).read();
    require_near(run(Reduction::mean).read(), expected, 1e-5 * expected, "the mean loss");
  }

  /// The two take turns, so that both see the same state of the GPU.
  void print_times() {
    constexpr int kRepeats = 9;
    constexpr int kCalls = 20;
    const auto per_call = [&](const std::function<void()>& work) {
      return bench::microseconds([&] {
               for (int done = 0; done < kCalls; ++done) work();
               stream_.synchronize();
             }) /
             kCalls;
    };
    std::function<void()> call = [&] { run(Reduction::mean); };
    std::optional<Graph> graph;
    if (spec_.form == "replayed") {
      graph = Graph::capture(stream_, call);
      call = [&] { graph->launch(stream_); };
    }
    std::vector<double> ours;
    std::vector<double> floors;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      ours.push_back(per_call(call));
      floors.push_back(per_call([&] { run_floor(); }));
    }
    for (const auto& times : {ours, floors}) {
      std::cout << R"({"us": )" << bench::median(times) << "}\n";
    }
  }

 private:
  [[nodiscard]] double smoothing() const { return spec_.form == "smoothed" ? 0.1 : 0; }

  Loss run(Reduction reduction) {
    if (spec_.loss == "mse") {
      return mse_with_gradient(predictions_, targets_, gradient_, workspace_, stream_, {reduction});
    }
    if (spec_.loss == "bce") {
      return bce_with_logits_with_gradient(predictions_, targets_, gradient_, workspace_, stream_,
                                           {reduction});
    }
    const TensorIn targets = labels_.size() > 0 ? TensorIn(labels_) : TensorIn(targets_);
    CrossEntropyOptions options{reduction, smoothing()};
    if (spec_.form == "ignoring") options.ignore_index = -100;
    if (spec_.form == "forward") {
      return cross_entropy(predictions_, targets, workspace_, stream_, options);
    }
    CrossEntropyOutputs outputs;
    if (spec_.form == "counting") outputs.correct = correct_;
    return cross_entropy_with_gradient(predictions_, targets, gradient_, workspace_, stream_,
                                       options, outputs);
  }

  void run_floor() {
    if (labels_.size() > 0) {
      bench::copy_floor(predictions_, gradient_, stream_);
    } else {
      bench::add_floor(predictions_, targets_, gradient_, stream_);
    }
  }

  /// The last `count` elements of the last row.
  [[nodiscard]] std::vector<double> end_of(const TensorView<const T>& matrix,
                                           std::int64_t count) const {
    const auto values =
        matrix.slice(0, spec_.rows - 1, 1).slice(1, spec_.columns - count, count).read_to_vec();
    return {values.begin(), values.end()};
  }

  static void require_slope(double actual, double expected) {
    require_near(actual, expected, 1e-6 + (0.005 * std::abs(expected)), "a gradient");
  }

  void check_cross_entropy(double loss) const {
    const std::vector<double> logits = end_of(predictions_.view(), spec_.columns);
    std::vector<double> targets(logits.size(), smoothing() / static_cast<double>(spec_.columns));
    if (labels_.size() > 0) {
      targets.at(labels_.slice(0, spec_.rows - 1, 1).read_to_vec().front()) += 1 - smoothing();
    } else {
      targets = end_of(targets_.view(), spec_.columns);
    }
    double sum = 0;
    double mass = 0;
    double expected = 0;
    for (std::size_t j = 0; j < logits.size(); ++j) {
      sum += std::exp(logits[j]);
      mass += targets[j];
      expected -= targets[j] * logits[j];
    }
    require_near(loss, expected + (mass * std::log(sum)), 1e-4, "a row's loss");
    if (spec_.form == "forward") return;
    const std::vector<double> slopes = end_of(gradient_.view(), spec_.columns);
    for (std::size_t j = 0; j < logits.size(); ++j) {
      require_slope(slopes[j], (mass * std::exp(logits[j]) / sum) - targets[j]);
    }
  }

  void check_element(double loss) const {
    const double x = end_of(predictions_.view(), 1).front();
    const double y = end_of(targets_.view(), 1).front();
    const bool is_mse = spec_.loss == "mse";
    require_near(loss, is_mse ? (x - y) * (x - y) : std::log1p(std::exp(x)) - (x * y), 1e-4,
                 "an element's loss");
    require_slope(end_of(gradient_.view(), 1).front(),
                  is_mse ? 2 * (x - y) : (1 / (1 + std::exp(-x))) - y);
  }

  Case spec_;
  Stream stream_;
  LossWorkspace workspace_;
  Tensor<T> predictions_;
  Tensor<T> gradient_;
  Tensor<std::int64_t> correct_;
  Tensor<std::int64_t> labels_;
  Tensor<T> targets_;
};

template <class T>
void run_case(const Case& spec, const MemoryPool& pool, const Stream& stream) {
  Bench<T> bench(spec, pool, stream);
  bench.check();
  bench.print_times();
}

}  // namespace

int main(int argc, char** argv) try {
  const MemoryPool pool(Device::cuda());
  const Stream stream(Device::cuda());
  for (const char* name : std::span(argv + 1, argc - 1)) {
    const Case spec = parse(name);
    (spec.type == "f32" ? run_case<float> : run_case<BFloat16>)(spec, pool, stream);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "losses: " << error.what() << '\n';
  return 1;
}
