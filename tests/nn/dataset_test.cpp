#include <algorithm>
#include <numeric>

#include <tenure/nn.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

std::vector<std::int64_t> in_order(std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<std::int64_t> rows_of_epoch(const Dataset& data, const EpochOptions& options) {
  std::vector<std::int64_t> rows;
  for (std::int64_t index = 0; index < data.batch_count(options); ++index) {
    std::ranges::copy(data.batch(index, options).source_rows(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(datasets)

BOOST_AUTO_TEST_CASE(a_random_order_has_each_row_once) {
  for (const std::int64_t count : {0, 1, 2, 3, 16, 17, 1000, 65'537}) {
    std::vector<std::int64_t> order = random_order(count, 7);
    std::ranges::sort(order);
    check_equal(order, in_order(count));
  }
}

BOOST_AUTO_TEST_CASE(a_random_order_puts_any_row_anywhere) {
  constexpr int kRows = 5;
  constexpr int kSeeds = 10'000;
  std::vector<double> shares(std::size_t{kRows} * kRows);
  for (int seed = 0; seed < kSeeds; ++seed) {
    const std::vector<std::int64_t> order = random_order(kRows, seed);
    for (int place = 0; place < kRows; ++place)
      shares[(order[place] * kRows) + place] += 1.0 / kSeeds;
  }
  check_close(shares, std::vector(shares.size(), 0.2), 0.016);  // Four standard deviations.
}

DEVICE_TEST(an_epoch_is_fixed_by_its_seed_and_number) {
  const Tensor<float> column(pool, {100, 1}, stream);
  const Dataset data(column, column);
  BOOST_CHECK_EQUAL(data.batch_count({.batch_size = 32}), 4);
  BOOST_CHECK_EQUAL(data.batch(3, {.batch_size = 32}).rows(), 4);
  check_equal(rows_of_epoch(data, {.batch_size = 32, .shuffle = false}), in_order(100));

  const auto shuffled = rows_of_epoch(data, {.batch_size = 32});
  BOOST_CHECK(std::ranges::is_permutation(shuffled, in_order(100)));
  BOOST_CHECK(shuffled == rows_of_epoch(data, {.batch_size = 7}));
  BOOST_CHECK(shuffled != rows_of_epoch(data, {.seed = 1}));
  BOOST_CHECK(shuffled != rows_of_epoch(data, {.epoch = 1}));
}

DEVICE_TEST(a_shuffled_epoch_trains_on_the_rows_it_names) {
  const auto inputs = upload(*this, {10, 3}, random_floats(30, 1));
  const auto labels = upload(*this, {10}, random_labels(10, 4, 2));
  const Dataset data(inputs, labels);
  const EpochOptions options{.batch_size = 4, .seed = 5};
  Session whole(make_mlp({3, 8, 4}), pool, stream, {.optimizer = Adam{}});
  Session by_hand(make_mlp({3, 8, 4}), pool, stream, {.optimizer = Adam{}});

  whole.train_epoch(data, options);
  IndexCheck check(pool, stream);
  for (std::int64_t index = 0; index < 3; ++index) {
    const Batch batch = data.batch(index, options);
    const auto rows = upload(*this, {batch.rows()}, batch.source_rows());
    Tensor<float> some_inputs(pool, {batch.rows(), 3}, stream);
    Tensor<std::int64_t> some_labels(pool, {batch.rows()}, stream);
    gather(inputs, rows, some_inputs, check, stream);
    gather(labels, rows, some_labels, check, stream);
    by_hand.step(some_inputs, some_labels);
  }
  BOOST_CHECK_EQUAL(whole.progress().rows, 10);
  BOOST_CHECK(whole.weights() == by_hand.weights());
}

DEVICE_TEST(data_that_does_not_fit_together_is_refused) {
  const Tensor<float> three(pool, {3, 1}, stream);
  const auto none = three.slice(0, 0, 0);
  check_throws([&] { Dataset(three, three.slice(0, 0, 2)); }, "3 rows but the targets have 2");
  check_throws([&] { Dataset(none, none); }, "there are no rows");
  check_throws([&] { Dataset(Tensor<double>(pool, {3, 1}, stream), three); }, "must be float32");
  const Dataset data(three, three);
  check_throws([&] { std::ignore = data.batch_count({.batch_size = 0}); }, "must be positive");
  check_throws([&] { std::ignore = data.batch(1, {}); }, "no batch 1 among 1");
}

BOOST_AUTO_TEST_SUITE_END()
