// What a session does on a GPU that lacks something.
#include <tenure/internal/cuda_call.hpp>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(lesser_cards)

GPU_TEST(every_precision_trains_and_before_ampere_it_is_fp32) {
  const bool has_them_all = detail::capability_of(device) >= 80;
  const Dataset data(upload(*this, {2000, 6}, random_floats(12'000, 1)),
                     upload(*this, {2000}, random_labels(2000, 3, 2)));
  const auto weights_at = [&](Precision precision) {
    Session session(make_mlp({6, 200, 3}), pool, stream,
                    {.optimizer = Sgd{0.1}, .precision = precision});
    BOOST_CHECK(session.precision() == (has_them_all ? precision : Precision::fp32));
    session.train_epoch(data, {.batch_size = 1000});
    BOOST_CHECK_EQUAL(session.progress().steps, 2);
    return session.weights();
  };
  const Weights exact = weights_at(Precision::fp32);
  BOOST_CHECK_EQUAL(weights_at(Precision::bf16) != exact, has_them_all);
  BOOST_CHECK(weights_at(Precision::tf32) == exact || has_them_all);
}

BOOST_AUTO_TEST_SUITE_END()
