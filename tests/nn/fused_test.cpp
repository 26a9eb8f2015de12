// The narrow and the small path against the general one.
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "random_case.hpp"
#include "support/ptx_version.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// It asks the card, so that a library which wrongly refuses a path fails these tests.
std::vector<Path> fused_paths() {
#if TENURE_HAS_CUDA
  if (ptx_version() >= 80) return {Path::narrow, Path::small};
#endif
  return {Path::small};
}

/// False if the draw does not take the path.
bool compare_with_general(const OnDevice& on, Path path, unsigned seed) {
  Draw draw(on, path, seed);
  Session fused(draw.model, on.pool, on.stream, draw.options);
  if (fused.step_path(draw.rows) != path) return false;
  draw.options.use_fused_paths = false;
  // On the CPU it rounds to bf16 where the narrow kernel does. cuBLASLt may round a bias too,
  // which moves the kink of a later ReLU.
  const OnDevice cpu(Device::cpu());
  const OnDevice& there = path == Path::narrow ? cpu : on;
  const Dataset data_there = Draw(there, path, seed).data.value();
  Session general(draw.model, there.pool, there.stream, draw.options);
  const auto data_of = [&](const Session& session) {
    return &session == &general ? data_there : draw.data.value();
  };
  BOOST_CHECK(general.step_path(draw.rows) == Path::general);
  draw.options.precision = Precision::fp32;
  Session exact(draw.model, on.pool, on.stream, draw.options);

  // Where terms cancel, bf16's rounding is a large part of a sum. The general path shows how large.
  const auto check_alike = [&](const std::function<std::vector<float>(Session&)>& read,
                               double slack = 0) {
    const std::vector<float> expected = read(general);
    const double tolerance =
        path == Path::narrow ? 2e-2 + (2 * relative_error(read(exact), expected)) : 1e-4;
    BOOST_CHECK_LT(relative_error(read(fused), expected), tolerance + slack);
  };
  for (std::int64_t epoch = 0; epoch < 2; ++epoch) {
    check_alike(
        [&](Session& session) { return session.forward(data_of(session).inputs()).read_to_vec(); });
    const Weights before = fused.weights();
    for (Session* session : {&fused, &general, &exact}) {
      session->step(data_of(*session).batch(0, {.batch_size = draw.rows, .shuffle = epoch == 1}));
    }
    BOOST_CHECK_EQUAL(fused.progress().steps, epoch + 1);
    check_close(fused.progress().last_loss, general.progress().last_loss,
                path == Path::narrow ? 2e-3 : 1e-5);

    for (const auto& entry : before) {
      const std::string& name = entry.first;
      BOOST_TEST_INFO_SCOPE(name << " of " << entry.second.shape() << " on " << draw.rows
                                 << " rows");
      const auto change = [&](const Session& session) {
        std::vector<float> values = session.parameter(name).read_to_vec();
        std::ranges::transform(values, entry.second.to_floats(), values.begin(), std::minus());
        return values;
      };
      // A change is known only to the rounding of its weight.
      const std::vector<float> expected = change(general);
      const double norm =
          std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
      check_alike(change, 1e-7 * std::sqrt(expected.size()) / std::max(norm, 1e-7));
      if (norm > 0)
        check_alike([&](Session& session) { return session.gradient(name).read_to_vec(); });
    }
    for (Session* session : {&general, &exact}) session->restore(fused.checkpoint());
  }
  return true;
}

Model chain() { return make_mlp({20, 64, 48, 4}); }

/// The label is the quadrant of the first two features.
Dataset quadrants(const OnDevice& on, std::int64_t rows) {
  const std::vector<float> inputs = random_floats(rows * 20, 1);
  std::vector<std::int64_t> labels(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    labels[row] = (inputs[row * 20] > 0 ? 2 : 0) + (inputs[(row * 20) + 1] > 0 ? 1 : 0);
  }
  return {upload(on, {rows, 20}, inputs), upload(on, {rows}, labels)};
}

std::int64_t batch_for(Path path) { return path == Path::narrow ? 40'001 : 100; }

void check_same_bits(const Session& a, const Session& b) {
  BOOST_CHECK(a.weights() == b.weights());
  BOOST_CHECK(a.checkpoint().optimizer_state == b.checkpoint().optimizer_state);
  BOOST_CHECK_EQUAL(a.checkpoint().progress.loss_sum, b.checkpoint().progress.loss_sum);
}

}  // namespace

DEVICE_TEST(the_general_path_takes_what_no_other_can) {
  const auto path_of = [&](const Model& model, Path wanted, std::int64_t rows) {
    return name_of(Session(model, pool, stream, options_for(wanted)).step_path(rows));
  };
  BOOST_CHECK_EQUAL(path_of(rich_model(), Path::narrow, 8), "general");
  BOOST_CHECK_EQUAL(path_of(make_mlp({8, 257, 2}), Path::narrow, 5000), "general");
  BOOST_CHECK_EQUAL(path_of(make_mlp(std::vector<std::int64_t>(34, 4)), Path::narrow, 8),
                    "general");
  BOOST_CHECK_EQUAL(path_of(chain(), Path::small, 5000), "general");
  if (!device.is_cuda()) BOOST_CHECK_EQUAL(path_of(chain(), Path::narrow, 8), "general");
}

BOOST_AUTO_TEST_SUITE(fused)

GPU_TEST(random_chains_agree_with_the_general_path) {
  for (const Path path : fused_paths()) {
    const unsigned seeds = path == Path::narrow ? 100 : 150;
    compile_ahead(device, path == Path::narrow ? seeds : 0, [](const OnDevice& on, unsigned seed) {
      const Draw draw(on, Path::narrow, seed);
      Session session(draw.model, on.pool, on.stream, draw.options);
      std::ignore = session.forward(draw.data.value().inputs());
      session.step(draw.data.value().batch(0, {.batch_size = draw.rows}));
    });
    unsigned compared = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
      BOOST_TEST_INFO_SCOPE(name_of(path) << ", seed " << seed);
      compared += compare_with_general(*this, path, seed) ? 1 : 0;
    }
    BOOST_CHECK_GT(compared, seeds * 4 / 5);
  }
}

// Narrow kernels on more tiles than blocks, with more gradients than registers hold, more weights
// than shared memory holds, and wide outputs; and the small kernel. Few enough to run under
// racecheck.
GPU_TEST(every_kernel_agrees_with_float32) {
  const std::vector<std::pair<std::int64_t, std::vector<std::int64_t>>> chains{
      {35'000, {9, 64, 40, 3}},    {4300, std::vector<std::int64_t>(11, 64)},
      {8500, {32, 128, 100, 16}},  {4300, {32, 128, 128, 128, 128, 16}},
      {1100, {300, 256, 250, 5}},  {4300, {128, 128, 128}},
      {40, {33, 200, 20, 17, 40}}, {20, {8, 3}}};
  for (const auto& [rows, widths] : chains) {
    const Path path = rows > 1000 ? Path::narrow : Path::small;
    if (std::ranges::count(fused_paths(), path) == 0) continue;
    const Model model = make_mlp(widths, {.activation = Activation::tanh});
    // Two classes alone: with all alike, the gradient would be what is left of terms that cancel.
    const Dataset data(upload(*this, {rows, widths[0]}, random_floats(rows * widths[0], 1)),
                       upload(*this, {rows}, random_labels(rows, 2, 2)));
    Session fused(model, pool, stream, options_for(path));
    Session exact(model, pool, stream, {.optimizer = Sgd{}, .use_fused_paths = false});
    BOOST_CHECK(fused.step_path(rows) == path);
    BOOST_CHECK_EQUAL(fused.forward_path(rows) == Path::narrow, path == Path::narrow);
    BOOST_CHECK_LT(relative_error(fused.forward(data.inputs()).read_to_vec(),
                                  exact.forward(data.inputs()).read_to_vec()),
                   2e-2);
    for (Session* session : {&fused, &exact}) session->step(data.inputs(), data.targets());
    for (const auto& [name, parameter] : model.weights()) {
      BOOST_CHECK_LT(
          relative_error(fused.gradient(name).read_to_vec(), exact.gradient(name).read_to_vec()),
          2e-2);
    }
  }
}

// The kink of L1 lets rounding turn a term's sign, so its targets are far from any output.
GPU_TEST(l1_agrees_with_the_general_path) {
  for (const Path path : fused_paths()) {
    const std::int64_t rows = batch_for(path);
    SessionOptions options = options_for(path);
    options.objective = L1{};
    Session fused(chain(), pool, stream, options);
    options.use_fused_paths = false;
    Session general(chain(), pool, stream, options);
    BOOST_CHECK(fused.step_path(rows) == path);
    std::vector<float> targets = random_floats(rows * 4, 2, -0.5, 1);
    for (float& target : targets) target = std::copysign(5.0F, target);
    for (Session* session : {&fused, &general})
      session->step(quadrants(*this, rows).inputs(), upload(*this, {rows, 4}, targets));
    check_close(fused.progress().last_loss, general.progress().last_loss, 1e-3);
    BOOST_CHECK_LT(relative_error(fused.gradient("2.weight").read_to_vec(),
                                  general.gradient("2.weight").read_to_vec()),
                   2e-2);
  }
}

GPU_TEST(runs_repeat_and_resume_bit_for_bit) {
  for (const Path path : fused_paths()) {
    const Dataset data = quadrants(*this, (3 * batch_for(path)) + 7);
    const auto train = [&](Session& session, std::int64_t epoch) {
      session.train_epoch(data, {.batch_size = batch_for(path), .epoch = epoch});
    };
    Session first(chain(), pool, stream, options_for(path));
    Session second(chain(), pool, stream, options_for(path));
    BOOST_CHECK(first.step_path(batch_for(path)) == path);
    for (std::int64_t epoch = 0; epoch < 10; ++epoch) train(first, epoch);
    for (std::int64_t epoch = 0; epoch < 5; ++epoch) train(second, epoch);
    Session resumed(chain(), pool, stream, options_for(path));
    resumed.restore(second.checkpoint());
    Graph rest = Graph::capture(stream, [&] {
      for (std::int64_t epoch = 5; epoch < 10; ++epoch) train(resumed, epoch);
    });
    rest.launch(stream);
    check_same_bits(resumed, first);
  }
}

GPU_TEST(a_bad_batch_is_skipped_and_leaves_no_trace) {
  for (const Path path : fused_paths()) {
    const std::int64_t rows = batch_for(path);
    const Dataset data = quadrants(*this, rows);
    const Model model = make_mlp({20, 16, 4}, {.activation = Activation::tanh});
    Session calm(model, pool, stream, options_for(path));
    Session troubled(model, pool, stream, options_for(path));
    for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity()}) {
      std::vector<float> numbers = random_floats(rows * 20, 3);
      numbers.back() = bad;
      const auto spoilt = upload(*this, {rows, 20}, numbers);
      troubled.step(spoilt, data.targets());
      troubled.step(data.inputs(), spoilt.slice(1, 16, 4));
      for (Session* session : {&calm, &troubled}) session->step(data.inputs(), data.targets());
    }
    std::vector<std::int64_t> labels(rows);
    labels[rows - 2] = (std::int64_t{1} << 32) + 1;
    troubled.step(data.inputs(), upload(*this, {rows}, labels));
    check_throws([&] { std::ignore = troubled.progress(); }, "4294967297");
    BOOST_CHECK_EQUAL(troubled.progress().skipped_steps, 5);
    check_same_bits(troubled, calm);
  }
}

GPU_TEST(other_paths_go_on_after_a_bad_batch_with_odd_widths) {
  const Model model = make_mlp({7, 13, 3});
  const auto inputs = upload(*this, {1000, 7}, random_floats(7000, 1));
  const auto targets = upload(*this, {1000, 3}, random_floats(3000, 2, 0, 1));
  const auto spoilt = upload(*this, {1, 3}, {0.0F, std::nanf(""), 0.0F});
  for (const Path path : fused_paths()) {
    for (const std::optional<double> norm : {std::optional<double>(), std::optional(1.0)}) {
      SessionOptions options = options_for(path);
      options.max_gradient_norm = norm;
      Session calm(model, pool, stream, options);
      Session troubled(model, pool, stream, options);
      BOOST_CHECK(troubled.step_path(1) == path);
      troubled.step(inputs.slice(0, 0, 1), spoilt);
      for (Session* session : {&calm, &troubled}) {
        Tensor<float> outputs(pool, targets.shape(), stream);
        ForwardPass pass = session->training_forward(inputs, outputs);
        session->backward(pass, targets);
        session->update();
        session->step(inputs, targets);
        session->step(inputs.slice(0, 0, 1), targets.slice(0, 0, 1));
      }
      BOOST_CHECK_EQUAL(troubled.progress().steps, 3);
      BOOST_CHECK_EQUAL(troubled.progress().skipped_steps, 1);
      check_same_bits(troubled, calm);
    }
  }
}

GPU_TEST(they_train_to_the_general_paths_quality) {
  const Dataset data = quadrants(*this, 10'000);
  for (const Path path : fused_paths()) {
    const auto quality = [&](bool is_fused) {
      SessionOptions options = options_for(path, Adam{0.003});
      options.use_fused_paths = is_fused;
      Session session(chain(), pool, stream, options);
      for (std::int64_t epoch = 0; epoch < 10; ++epoch) session.train_epoch(data, {.epoch = epoch});
      return session.evaluate(data).accuracy.value_or(0);
    };
    BOOST_CHECK_GT(quality(true), 0.98);
    check_close(quality(true), quality(false), 0.01);
  }
}

GPU_TEST(narrow_inference_may_be_in_place_and_passes_nan_on) {
  Session session(make_mlp({7, 100, 7}), pool, stream, {.precision = Precision::bf16});
  std::vector<float> numbers = random_floats(350'000, 1);
  numbers[7] = std::nanf("");
  auto rows = upload(*this, {50'000, 7}, numbers);
  const std::vector<float> expected = session.forward(rows).read_to_vec();
  BOOST_CHECK_EQUAL(std::ranges::count_if(expected, [](float y) { return std::isnan(y); }), 7);
  session.forward(rows, rows);
  check_equal(rows.read_to_vec(), expected);
}

BOOST_AUTO_TEST_SUITE_END()
