#include <algorithm>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

constexpr std::int64_t kRows = 200;
constexpr std::int64_t kWidth = 100;

/// Gives ones, whatever its inputs, to the layers after it.
Session after_ones(const OnDevice& on, std::vector<Layer> layers, std::uint64_t seed = 0) {
  const Parameter zeros({kWidth}, std::vector<float>(kWidth));
  layers.insert(layers.begin(), Scaling{zeros, zeros, {{kWidth}, std::vector<float>(kWidth, 1)}});
  return {{Stack{layers}}, on.pool, on.stream, {.optimizer = Sgd{}, .seed = seed}};
}

Tensor<float> zeros(const OnDevice& on) {
  return upload(on, {kRows, kWidth}, std::vector<float>(kRows * kWidth));
}

std::vector<float> draw(const OnDevice& on, Session& session) {
  auto values = zeros(on);
  session.backward(session.training_forward(values, values), values);
  return values.read_to_vec();
}

double share_of(const std::vector<float>& values, float value) {
  return static_cast<double>(std::ranges::count(values, value)) /
         static_cast<double>(values.size());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(dropout)

DEVICE_TEST(zeroes_its_share_and_keeps_the_mean_in_training_alone) {
  Session session = after_ones(*this, {Dropout{0.75F}});
  const std::vector<float> values = draw(*this, session);
  check_close(share_of(values, 0), 0.75, 0.01);
  check_close(share_of(values, 0) + share_of(values, 4), 1);
  BOOST_CHECK_EQUAL(share_of(session.forward(zeros(*this)).read_to_vec(), 1), 1);
}

DEVICE_TEST(layers_draw_independently) {
  Session session = after_ones(*this, {Dropout{}, Dropout{}, Dropout{0}});
  check_close(share_of(draw(*this, session), 4), 0.25, 0.01);
}

DEVICE_TEST(each_pass_step_and_seed_has_draws_of_its_own) {
  Session session = after_ones(*this, {Dropout{}});
  Session other_seed = after_ones(*this, {Dropout{}}, 1);
  std::vector<std::vector<float>> draws{draw(*this, session), draw(*this, session),
                                        draw(*this, other_seed)};
  session.update();
  draws.push_back(draw(*this, session));
  for (std::size_t later = 1; later < draws.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      std::vector<float> sums(draws[later].size());
      std::ranges::transform(draws[later], draws[earlier], sums.begin(), std::plus());
      check_close(share_of(sums, 2), 0.5, 0.015);
    }
  }

  const OnDevice cpu(Device::cpu());
  Session again = after_ones(cpu, {Dropout{}});
  check_equal(draw(cpu, again), draws.front());
}

BOOST_AUTO_TEST_SUITE_END()
