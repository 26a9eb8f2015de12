#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

template <class T>
TensorView<const T> on_host(const std::vector<T>& values, const Shape& shape) {
  return {DeviceSpan<const T>(Device::cpu(), values.data(), values.size()), shape};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(streaming)

DEVICE_TEST(streamed_rows_train_to_the_same_bits) {
  const std::vector<float> inputs = random_floats(6006, 1);
  const std::vector<std::int32_t> labels = converted<std::int32_t>(random_labels(1001, 3, 2));
  const Dataset resident(upload(*this, {1001, 6}, inputs), upload(*this, {1001}, labels));
  for (const Model& model : {make_mlp({6, 16, 3}), rich_model()}) {
    // Less than a batch, some batches, and more than the 256 batches that a window takes.
    for (const std::size_t window : {0, 1000, 1 << 20}) {
      const Dataset streamed =
          Dataset::streamed(on_host(inputs, {1001, 6}), on_host(labels, {1001}), {window});
      const auto train = [&](const Dataset& data) {
        Session session(model, pool, stream, {.optimizer = Adam{}});
        session.train_epoch(data, {.batch_size = window > 1000 ? 3 : 10});
        session.step(data.batch(7, {.batch_size = 10, .epoch = 1}));
        session.step(data.batch(8, {.batch_size = 10, .epoch = 2}));
        const double loss = session.evaluate(data).loss;
        session.train_epoch(data, {.batch_size = 100, .shuffle = false, .first_batch = 4});
        return std::pair(session.weights(), loss);
      };
      BOOST_CHECK(train(streamed) == train(resident));
    }
  }
}

DEVICE_TEST(generated_rows_train_as_stored_ones_do) {
  const std::vector<float> inputs = random_floats(606, 1);
  const std::vector<std::int64_t> labels = random_labels(101, 3, 2);
  std::int64_t absent = -1;
  const auto write = [&](std::int64_t row, std::span<float> values) {
    if (row == absent) throw InvalidArgument("no such row");
    std::ranges::copy(std::span(inputs).subspan(6 * row, 6), values.begin());
  };
  const auto train = [&](const Dataset& data) {
    Session session(make_mlp({6, 16, 3}), pool, stream, {.optimizer = Adam{}});
    session.train_epoch(data, {.batch_size = 10});
    return std::pair(session.weights(), session.evaluate(data).loss);
  };
  const Dataset generated = Dataset::generated(6, write, on_host(labels, {101}), {1000});
  BOOST_CHECK(train(generated) ==
              train({upload(*this, {101, 6}, inputs), upload(*this, {101}, labels)}));
  absent = 57;
  check_throws([&] { train(generated); }, "no such row");
  check_throws([&] { std::ignore = Dataset::generated(0, write, generated.targets()); },
               "must be positive");
  check_throws([&] { std::ignore = Dataset::generated(6, {}, generated.targets()); }, "is empty");
}

DEVICE_TEST(a_stream_keeps_two_windows_on_the_device) {
  const std::vector<float> numbers = random_floats(1 << 22, 1);
  const auto rows = on_host(numbers, {1 << 19, 8});
  Session session(make_mlp({8, 8}), pool, stream, {.objective = Mse{}, .optimizer = Adam{}});
  const Tensor<float> batch = upload(*this, {4096, 8}, random_floats(1 << 15, 2));
  session.step(batch, batch);
  const std::size_t before = pool.stats().live_bytes;
  session.train_epoch(Dataset::streamed(rows, rows, {.window_bytes = 1 << 20}),
                      {.batch_size = 4096});
  BOOST_CHECK_EQUAL(session.progress().rows, 4096 + (1 << 19));
  BOOST_CHECK_EQUAL(pool.stats().live_bytes - before, 2U << 20);
}

DEVICE_TEST(each_epoch_reads_the_rows_as_they_are_then) {
  std::vector<float> inputs{1, 2};
  const Dataset data = Dataset::streamed(on_host(inputs, {2, 1}), on_host(inputs, {2, 1}));
  Session session(Model{Stack{{Dense{Parameter({1, 1}, {0})}}}}, pool, stream,
                  {.objective = Mse{}});
  check_close(session.evaluate(data).loss, 2.5);
  inputs[1] = 3;
  check_close(session.evaluate(data).loss, 5);
}

DEVICE_TEST(a_bad_label_is_named_by_its_own_row) {
  const std::vector<float> inputs = random_floats(100, 1);
  std::vector<std::int64_t> labels(100);
  labels[83] = 5;
  Session session(make_mlp({1, 2}), pool, stream, {.optimizer = Adam{}});
  session.train_epoch(Dataset::streamed(on_host(inputs, {100, 1}), on_host(labels, {100}), {300}),
                      {.batch_size = 10});
  check_throws([&] { std::ignore = session.progress(); }, "row 83");
  BOOST_CHECK_EQUAL(session.progress().skipped_steps, 1);
}

DEVICE_TEST(what_cannot_stream_is_refused) {
  const std::vector<float> numbers(4);
  const auto rows = on_host(numbers, {2, 2});
  check_throws([&] { std::ignore = Dataset::streamed(rows.transposed(), rows); },
               "must be contiguous");
  if (device.is_cuda()) {
    check_throws([&] { std::ignore = Dataset::streamed(rows, upload(*this, {2, 2}, numbers)); },
                 "the targets must be on the CPU");
  }
  Session session(make_mlp({2, 2}), pool, stream, {.objective = Mse{}, .optimizer = Adam{}});
  const auto train = [&] { session.train_epoch(Dataset::streamed(rows, rows)); };
  check_throws([&] { std::ignore = Graph::capture(stream, train); }, "streamed data");
  train();
  BOOST_CHECK_EQUAL(session.progress().steps, 1);
}

BOOST_AUTO_TEST_SUITE_END()
