// The gradient of a grid's table, and the update of any table.
#include <cmath>

#include "as_alone.hpp"
#include "layer_reference.hpp"
#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// With whole scales, and points on a fine lattice, float32 has the positions exactly.
struct GridBatch {
  GridBatch(std::int64_t axes, const HashGridOptions& options, std::int64_t count)
      : layer(HashGrid::random(axes, options)),
        rows(count),
        points(random_floats(rows * axes, 1, 0, 1)),
        upstream(random_floats(rows * layer.outputs(), 2)) {
    for (float& x : points) x = std::round(x * 4096) / 4096;
  }

  [[nodiscard]] std::vector<float> gradient(const OnDevice& on, Precision precision) const {
    Session session({Stack{{layer}}}, on.pool, on.stream,
                    {.optimizer = Sgd{}, .precision = precision});
    Tensor<float> outputs(on.pool, {rows, layer.outputs()}, on.stream);
    session.backward(session.training_forward(upload(on, {rows, layer.inputs}, points), outputs),
                     upload(on, outputs.shape(), upstream));
    return session.gradient("0.weight").read_to_vec();
  }

  /// Each number's error must be small beside the gradients of the rows that it comes from.
  void check(const OnDevice& on) const {
    std::vector<double> sums(layer.weights.shape()[0]);
    std::vector<double> sizes(sums.size());
    each_grid_term(layer, {static_cast<std::size_t>(layer.inputs), as_doubles(points)},
                   [&](std::size_t output, std::size_t number, double weight) {
                     sums[number] += weight * upstream[output];
                     sizes[number] += std::abs(upstream[output]);
                   });
    for (const auto& [precision, tolerance] :
         {std::pair{Precision::fp32, 2e-6}, {Precision::bf16, 4e-3}}) {
      const std::vector<float> found = gradient(on, precision);
      std::size_t wrong = 0;
      for (std::size_t at = 0; at < sums.size(); ++at)
        wrong += std::abs(found[at] - sums[at]) <= tolerance * sizes[at] ? 0 : 1;
      BOOST_CHECK_EQUAL(wrong, 0U);
      BOOST_CHECK(gradient(on, precision) == found);
    }
  }

  HashGrid layer;
  std::int64_t rows;
  std::vector<float> points;
  std::vector<float> upstream;
};

Model small_field() {
  return {Stack{{grid(2, {.levels = 3, .log2_entries = 7, .base_resolution = 4}),
                 dense(6, 8, Activation::tanh), dense(8, 1)}}};
}

Dataset field_data(const OnDevice& on) {
  return {upload(on, {90, 2}, random_floats(180, 1, 0, 1)),
          upload(on, {90, 1}, random_floats(90, 2))};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tables)

DEVICE_TEST(small_gradients_are_right_at_any_scale) {
  for (const float scale : {1e-25F, 1e-8F, 1e8F, 1e30F}) {
    GridBatch batch(2, {.levels = 4, .log2_entries = 12, .base_resolution = 8}, 1003);
    for (float& slope : batch.upstream) slope = std::copysign(scale, slope) + (slope * scale);
    batch.check(*this);
  }
}

DEVICE_TEST(every_point_may_lie_in_one_cell) {
  GridBatch batch(
      2, {.levels = 2, .log2_entries = 17, .base_resolution = 4, .per_level_scale = 128}, 150'000);
  std::ranges::fill(batch.points, 0.5F);
  std::ranges::fill(batch.upstream, 1e8F);
  batch.check(*this);
}

DEVICE_TEST(a_huge_gradient_does_not_flush_the_others) {
  GridBatch batch(2, {.levels = 2}, 9000);
  for (float& slope : batch.upstream) slope += std::copysign(1.0F, slope);
  std::fill_n(batch.upstream.begin(), 4, 1e7F);
  batch.check(*this);
}

// Their levels take several turns, through shared memory and past it.
GPU_TEST(large_gradients_are_right) {
  GridBatch(3, {.levels = 7, .base_resolution = 8}, 70'001).check(*this);
  GridBatch(2, {.levels = 6, .features = 8, .log2_entries = 14}, 30'000).check(*this);
  GridBatch(4, {5, 1, 22, 3, 2, Interpolation::smoothstep}, 20'011).check(*this);
}

DEVICE_TEST(an_update_leaves_untouched_numbers_and_their_state_alone) {
  const std::vector<Optimizer> optimizers{Adam{0.1}, AdamW{0.1}, Sgd{0.1, 0.9, false, 0.1},
                                          RmsProp{.momentum = 0.5}};
  const HashGrid nearest = grid(2, {1, 2, 19, 5, 2, Interpolation::nearest});
  for (const Optimizer& optimizer : optimizers) {
    for (const Layer& table :
         std::vector<Layer>{nearest, Embedding::random(25, 2, {.inputs = 2})}) {
      const Model model{Stack{{table, dense(Model{Stack{{table}}}.outputs(), 1)}}};
      Session session(model, pool, stream,
                      {.objective = Mse{}, .optimizer = optimizer, .precision = Precision::bf16});
      const auto step_at = [&](float x) {
        session.step(upload(*this, {1, 2}, {x, x}), upload(*this, {1, 1}, {5}));
        const Checkpoint all = session.checkpoint();
        Weights arrays = all.optimizer_state;
        arrays.emplace("0.weight", all.model.weights().at("0.weight"));
        return arrays;
      };
      const Weights before = step_at(0);
      for (const auto& [name, array] : step_at(1)) {
        if (!name.starts_with("0.")) continue;
        const std::vector<float> earlier = before.at(name).to_floats();
        int changed = 0;
        for (std::size_t at = 0; const float number : array.to_floats())
          changed += number != earlier[at++] ? 1 : 0;
        BOOST_TEST_INFO(name);
        BOOST_CHECK_EQUAL(changed, 2);
      }
    }
  }
}

DEVICE_TEST(where_every_number_is_touched_the_update_is_the_usual_one) {
  const Embedding table = Embedding::random(1, 11);
  const auto trained = [&](const Layer& layer, float input) {
    Session session({Stack{{layer}}}, pool, stream, {.objective = Mse{}, .optimizer = AdamW{0.1}});
    for (int step = 0; step < 3; ++step)
      session.step(upload(*this, {1, 1}, {input}), upload(*this, {1, 11}, random_floats(11, step)));
    return session.parameter("0.weight").read_to_vec();
  };
  check_close(trained(table, 0), trained(Dense{{{11, 1}, table.weights.to_floats()}}, 1));
}

DEVICE_TEST(a_checkpoint_resumes_to_the_bit) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const SessionOptions options{.objective = Mse{},
                                 .optimizer = Adam{0.01},
                                 .groups = {{.members = {"0", "2"}, .learning_rate = 0.1}},
                                 .precision = precision};
    const Dataset data = field_data(*this);
    Session whole(small_field(), pool, stream, options);
    whole.train_epoch(data, {.batch_size = 20});
    const Checkpoint saved = whole.checkpoint();
    Session resumed(saved.model, pool, stream, options);
    resumed.restore(saved);
    for (Session* session : {&whole, &resumed})
      session->train_epoch(data, {.batch_size = 20, .epoch = 1});
    BOOST_CHECK(whole.weights() == resumed.weights() && whole.weights() != saved.model.weights());
  }
}

DEVICE_TEST(ranks_train_a_grid_as_one_does) {
  const Dataset data = field_data(*this);
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const auto train = [&](const Group& group) {
      Session session(small_field(), device,
                      {.objective = Mse{},
                       .optimizer = Sgd{0.1, 0.9},
                       .precision = precision,
                       .communicator = group});
      session.train_epoch(data, {.batch_size = 22});
      return session.checkpoint();
    };
    check_as_alone(3, train, precision == Precision::bf16 ? 2e-3 : 2e-5);
  }
}

BOOST_AUTO_TEST_SUITE_END()
