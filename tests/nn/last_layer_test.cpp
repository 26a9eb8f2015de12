#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(last_layer)

DEVICE_TEST(large_logits_are_fused_with_their_loss) {
  constexpr std::int64_t kRows = 9001;
  constexpr std::int64_t kClasses = 7501;
  const Model model{Stack{{dense(3, 8, Activation::gelu), dense(8, kClasses)}}};
  const auto x = upload(*this, {kRows, 3}, random_floats(3 * kRows, 1));
  const auto labels = upload(*this, {kRows}, random_labels(kRows, 100, 2));
  const auto stepped = [&](Precision precision, bool is_fused) {
    Session session(model, device,
                    {.objective = CrossEntropy{0.1},
                     .optimizer = Sgd{},
                     .precision = precision,
                     .use_graphs = true,
                     .use_fused_paths = is_fused});
    session.step(x, labels);
    return session;
  };
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    if (precision == Precision::bf16 && !device.is_cuda()) break;  // There, it takes long.
    Session fused = stepped(precision, true);
    Session plain = stepped(precision, false);
    check_close(fused.progress().last_loss, plain.progress().last_loss, 1e-4);
    for (const auto& [name, parameter] : model.weights()) {
      BOOST_CHECK_LT(
          relative_error(fused.gradient(name).read_to_vec(), plain.gradient(name).read_to_vec()),
          precision == Precision::fp32 ? 1e-4 : 1e-2);
    }
    BOOST_CHECK_LT(fused.pool().stats().peak_bytes, plain.pool().stats().peak_bytes * 2 / 3);
  }
}

BOOST_AUTO_TEST_SUITE_END()
