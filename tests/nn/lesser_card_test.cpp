// What a session does on a GPU that lacks something.
#include "support/lesser_card.hpp"

#include <tenure/internal/cuda_call.hpp>

#include "support/models.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(lesser_cards)

GPU_TEST(a_refused_cooperative_launch_changes_no_bit) {
  for (const std::vector<std::int64_t>& widths :
       {std::vector<std::int64_t>{8, 3}, {7, 13, 3}, {20, 64, 32, 3}, {9, 8, 7, 6, 5, 3}}) {
    const Dataset data(upload(*this, {100, widths[0]}, random_floats(100 * widths[0], 1)),
                       upload(*this, {100}, random_labels(100, 3, 2)));
    const auto make = [&] {
      return Session(make_mlp(widths), pool, stream, {.optimizer = Adam{}});
    };
    const auto train = [&](Session& session) { session.train_epoch(data, {.batch_size = 40}); };
    Session granted = make();
    Session refused_later = make();
    train(granted);

    const NoCooperativeLaunches refusing;
    train(refused_later);
    BOOST_CHECK_EQUAL(NoCooperativeLaunches::refusals(), 3);
    Session refused_at_once = make();
    Graph::capture(stream, [&] { train(refused_at_once); }).launch(stream);
    BOOST_CHECK_EQUAL(NoCooperativeLaunches::refusals(), 4);
    for (Session* session : {&refused_later, &refused_at_once}) {
      BOOST_CHECK(session->weights() == granted.weights());
      BOOST_CHECK_EQUAL(session->progress().steps, 3);
      BOOST_CHECK_EQUAL(session->progress().loss_sum, granted.progress().loss_sum);
    }
  }
}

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
