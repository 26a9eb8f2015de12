// Batch sizes share a session's memory, which it gives up when the pool is full.
#include <cmath>
#include <random>

#include <tenure/nn.hpp>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// A session of a model with 6 inputs and 3 outputs, which works on the first rows of its data.
struct AnyRows {
  AnyRows(const OnDevice& on, const Model& model, std::int64_t most, const PoolOptions& limits = {},
          bool use_graphs = false)
      : pool(on.device, limits),
        session(model, pool, on.stream,
                {.objective = Mse{}, .optimizer = Adam{0.01}, .use_graphs = use_graphs}),
        inputs(upload(on, {most, 6}, random_floats(most * 6, 1))),
        targets(upload(on, {most, 3}, random_floats(most * 3, 2))),
        outputs(on.pool, {most, 3}, on.stream),
        input_gradient(on.pool, {most, 6}, on.stream) {}

  static TensorView<float> first(Tensor<float>& tensor, std::int64_t rows) {
    return tensor.view().slice(0, 0, rows);
  }
  void step(std::int64_t rows) { session.step(first(inputs, rows), first(targets, rows)); }
  void infer(std::int64_t rows) { session.forward(first(inputs, rows), first(outputs, rows)); }
  ForwardPass forward(std::int64_t rows) {
    return session.training_forward(first(inputs, rows), first(outputs, rows));
  }
  void backward(const ForwardPass& pass, std::int64_t rows) {
    session.backward(pass, first(targets, rows), {.input_gradient = first(input_gradient, rows)});
  }
  void split_step(std::int64_t rows) {
    backward(forward(rows), rows);
    session.update();
  }
  void find_input_gradient(std::int64_t rows) {
    session.input_gradient(first(inputs, rows), first(targets, rows), first(input_gradient, rows));
  }
  void evaluate(std::int64_t rows) {
    loss = session.evaluate({first(inputs, rows), first(targets, rows)}).loss;
  }

  MemoryPool pool;
  Session session;
  Tensor<float> inputs;
  Tensor<float> targets;
  Tensor<float> outputs;
  Tensor<float> input_gradient;
  double loss = 0;
};

using RowsCall = void (AnyRows::*)(std::int64_t);
constexpr std::array<RowsCall, 5> kRowsCalls{&AnyRows::step, &AnyRows::split_step, &AnyRows::infer,
                                             &AnyRows::find_input_gradient, &AnyRows::evaluate};

Model hungry_model() { return make_mlp({6, 128, 128, 3}); }

std::size_t bytes_for(const OnDevice& on, RowsCall call, std::int64_t rows) {
  AnyRows alone(on, hungry_model(), rows);
  (alone.*call)(rows);
  return alone.pool.stats().peak_bytes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(plan_memory)

DEVICE_TEST(many_batch_sizes_take_the_memory_of_the_largest) {
  constexpr std::int64_t kMost = 3000;
  for (const RowsCall call : kRowsCalls) {
    const std::size_t largest = bytes_for(*this, call, kMost);
    for (const bool rises : {false, true}) {
      AnyRows all(*this, hungry_model(), kMost);
      for (int index = 0; index < 10; ++index) (all.*call)(kMost - (rises ? 9 - index : index));
      BOOST_CHECK_LE(all.pool.stats().peak_bytes, largest + (largest / 20));
    }
  }
}

DEVICE_TEST(neither_graphs_nor_what_another_batch_size_left_change_a_bit) {
  constexpr std::int64_t kMost = 700;
  std::mt19937 engine(5);  // NOLINT(bugprone-random-generator-seed)
  AnyRows shared(*this, rich_model(), kMost, {}, true);
  AnyRows spoilt(*this, rich_model(), kMost);
  fill(spoilt.inputs, std::nanf(""), stream);
  for (int trial = 0; trial < 40; ++trial) {
    const RowsCall call = kRowsCalls.at(engine() % kRowsCalls.size());
    const auto rows = static_cast<std::int64_t>(2 + (engine() % (kMost - 2)));
    BOOST_TEST_INFO_SCOPE("trial " << trial << " of " << rows << " rows");
    std::swap(shared.inputs, spoilt.inputs);
    (shared.*call)(kMost);
    std::swap(shared.inputs, spoilt.inputs);

    AnyRows fresh(*this, rich_model(), kMost);
    fresh.session.restore(shared.session.checkpoint());
    for (AnyRows* own : {&shared, &fresh}) {
      fill(own->outputs, 0.0F, stream);
      fill(own->input_gradient, 0.0F, stream);
      own->loss = 0;
      (own->*call)(rows);
    }
    BOOST_CHECK(shared.session.weights() == fresh.session.weights());
    BOOST_CHECK(shared.outputs.read_to_vec() == fresh.outputs.read_to_vec());
    BOOST_CHECK(shared.input_gradient.read_to_vec() == fresh.input_gradient.read_to_vec());
    BOOST_CHECK_EQUAL(shared.loss, fresh.loss);
  }
  BOOST_CHECK_GT(shared.session.progress().steps, 5);
}

DEVICE_TEST(a_pass_keeps_its_memory_from_other_batch_sizes) {
  AnyRows own(*this, hungry_model(), 40);
  own.backward(own.forward(40), 40);
  own.backward(own.forward(20), 20);
  own.backward(own.forward(30), 30);
  const std::vector<float> expected = own.session.gradient("0.weight").read_to_vec();

  const ForwardPass pass = own.forward(30);
  fill(own.inputs, 7.0F, stream);
  for (const std::int64_t rows : {20, 40, 25, 30}) own.backward(own.forward(rows), rows);
  own.backward(pass, 30);
  check_equal(own.session.gradient("0.weight").read_to_vec(), expected);
}

DEVICE_TEST(passes_that_are_alive_together_soon_allocate_nothing) {
  AnyRows own(*this, hungry_model(), 40);
  const auto step = [&] {
    own.backward(own.forward(35), 35);
    const std::array passes{own.forward(10), own.forward(40), own.forward(20)};
    own.backward(passes[1], 40);
    own.backward(passes[0], 10);
    own.backward(passes[2], 20);
    own.session.update();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();
  const std::size_t allocations = own.pool.stats().allocations;
  for (int steady = 0; steady < 3; ++steady) step();
  BOOST_CHECK_EQUAL(own.pool.stats().allocations, allocations);
}

// Launches through a native handle are not tracked, so shared memory would let two graphs race.
DEVICE_TEST(graphs_of_two_batch_sizes_have_memory_apart) {
  AnyRows own(*this, hungry_model(), 1000);
  const std::size_t before = own.pool.stats().live_bytes;
  own.infer(1000);
  own.infer(999);
  const std::size_t for_one = own.pool.stats().live_bytes - before;
  const Graph large = Graph::capture(stream, [&] { own.infer(1000); });
  BOOST_CHECK_EQUAL(own.pool.stats().live_bytes - before, for_one);
  const Graph small = Graph::capture(stream, [&] { own.infer(999); });
  BOOST_CHECK_GT(own.pool.stats().live_bytes - before, for_one + (sizeof(float) * 900 * 256));
}

DEVICE_TEST(a_full_pool_takes_back_the_memory_of_other_work) {
  constexpr std::int64_t kRows = 20'000;
  const std::size_t for_step = bytes_for(*this, &AnyRows::split_step, kRows);
  AnyRows tight(*this, hungry_model(), 10 * kRows, {.limit_bytes = for_step + (for_step / 2)});
  AnyRows roomy(*this, hungry_model(), 10 * kRows);
  for (const RowsCall call : kRowsCalls) {
    (tight.*call)(kRows);
    (roomy.*call)(kRows);
  }
  BOOST_CHECK_GT(roomy.pool.stats().live_bytes, 2 * for_step);

  check_throws<OutOfMemory>([&] { tight.step(10 * kRows); }, "limit");
  tight.step(kRows);
  roomy.step(kRows);
  BOOST_CHECK(tight.session.weights() == roomy.session.weights());
}

BOOST_AUTO_TEST_SUITE_END()
