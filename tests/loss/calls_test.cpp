// What holds for a call of any loss.
#include <functional>

#include "array.hpp"
#include "support/stall.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(loss_calls)

DEVICE_TEST(every_form_replays_in_a_graph_with_the_same_bits) {
  for (const Shape& shape : {Shape{5000, 10}, Shape{300, 300}, Shape{3, 70'001}}) {
    BOOST_TEST_INFO_SCOPE(shape);
    const auto x = upload(*this, shape, random_floats(shape.elements(), 1));
    const auto y = upload(*this, shape, random_floats(shape.elements(), 2, 0, 1));
    const auto labels = upload(*this, {shape[0]}, random_labels(shape[0], shape[1], 3));
    Tensor<float> gradient(pool, shape, stream);
    Tensor<float> loss(pool, Shape(), stream);
    LossWorkspace space(pool, stream);
    const std::function<void()> calls[] = {
        [&] { cast(cross_entropy(x, labels, space, stream).view(), loss, stream); },
        [&] { cross_entropy_backward(x, y, {}, gradient, space, stream); },
        [&] {
          cross_entropy_with_gradient(x, labels, gradient, space, stream, {.ignore_index = 1},
                                      {.loss = loss});
        },
        [&] { mse(x, y, space, stream, {}, {loss}); },
        [&] { huber_backward(x, y, {y}, gradient, space, stream); },
        [&] { bce_with_logits_with_gradient(x, y, gradient, space, stream, {}, {loss}); },
        [&] { mean_with_gradient(x, gradient, space, stream, {loss}); }};
    const auto results_of = [&](const std::function<void()>& run) {
      fill(loss, 0, stream);
      fill(gradient, 0, stream);
      run();
      return std::pair(loss.read_to_vec(), gradient.read_to_vec());
    };
    for (const auto& call : calls) {
      const auto eager = results_of(call);
      BOOST_CHECK(eager != results_of([] {}));
      Graph graph = Graph::capture(stream, call);
      for (int run = 0; run < 3; ++run) {
        BOOST_CHECK(results_of([&] { graph.launch(stream); }) == eager);
      }
    }
  }
}

DEVICE_TEST(a_call_waits_for_its_inputs_on_the_device_alone) {
  auto logits = upload(*this, {2, 2}, {0, 0, 0, 0});
  auto weights = upload(*this, {2}, {0, 0});
  const auto labels = upload<int>(*this, {2}, {0, 1});
  LossWorkspace workspace(pool, stream);
  const CrossEntropyOptions options{Reduction::sum, 0, -1, weights};
  const CrossEntropyOptions of_mean{Reduction::mean, 0, -1, weights};
  // CUDA may wait for the device when it loads a kernel, on its first launch.
  fill(weights, 0, stream);
  BOOST_CHECK_EQUAL(cross_entropy(logits, labels, workspace, stream, of_mean).read(), 0);

  const Stream other(device);
  Gate gate(other);
  fill(weights, 2, other);
  Loss total = cross_entropy(logits, labels, workspace, stream, options);
  Loss average = cross_entropy(logits, labels, workspace, stream, of_mean);
  BOOST_CHECK(gate.is_shut());
  gate.open();
  check_close(total.read(), 4 * 0.693147);
  check_close(average.read(), 0.693147);
}

DEVICE_TEST(results_have_the_working_type) {
  LossWorkspace workspace(pool, stream);
  const Array halves(*this, DType::float16, {2}, {}, {60'000, 60'000});
  check_equal(sum(halves.view(), workspace, stream).view().read_to_vec(), {120'000});

  Loss wide = sum(upload<double>(*this, {2}, {1, 0x1p-40}), workspace, stream);
  BOOST_CHECK_EQUAL(wide.read(), 1 + 0x1p-40);
  check_equal(wide.view<double>().read_to_vec(), {1 + 0x1p-40});
  check_throws([&] { std::ignore = wide.view(); }, "the elements are float64, not float32");
}

DEVICE_TEST(wrong_types_and_shapes_are_refused_and_nothing_is_written) {
  const Array x(*this, DType::bfloat16, {2, 2}, {}, {1, 2, 3, 4});
  const Array halves(*this, DType::float16, {2, 2});
  const Array floats(*this, DType::float32, {2, 2});
  const auto integers = upload<int>(*this, {2, 2}, {1, 2, 3, 4});
  LossWorkspace space(pool, stream);
  const TensorOut& in = x.view();
  check_throws([&] { sum(integers, space, stream); }, "float16 or bfloat16, not int32");
  check_throws([&] { mse_with_gradient(in, halves.view(), in, space, stream); },
               "float targets must be bfloat16 or float32, not float16");
  check_throws([&] { sum_with_gradient(in, floats.view(), space, stream); },
               "the gradient must be bfloat16, not float32");
  check_throws([&] { sum_backward({halves.view()}, in, space, stream); },
               "the upstream gradient must be float32, not float16");
  check_throws([&] { sum_backward({floats.view().slice(0, 0, 1)}, in, space, stream); },
               "the upstream gradient must have the shape [2, 2], not [1, 2]");
  check_throws([&] { sum_with_gradient(in, in, space, stream, {floats.view()}); },
               "the loss must be one value, not of the shape [2, 2]");
  check_equal(x.values(), {1, 2, 3, 4});

  const LossWorkspace taker = std::move(space);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the mistake under test.
  check_throws([&] { sum(in, space, stream); }, "the workspace has been moved from");
}

DEVICE_TEST(only_the_predictions_may_be_overwritten) {
  auto x = upload(*this, {1, 3}, {1, 2, 3});
  auto y = upload(*this, {1, 3}, {0, 0, 1});
  LossWorkspace space(pool, stream);
  check_throws([&] { mse_with_gradient(x, y, y, space, stream); },
               "the gradient overlaps that of the targets");
  check_throws([&] { mse_with_gradient(x, x, x, space, stream); },
               "the gradient overlaps that of the targets");
  check_throws([&] { sum_with_gradient(x.slice(1, 0, 2), x.slice(1, 1, 2), space, stream); },
               "the gradient overlaps that of the predictions");
  check_throws([&] { mse(x, y, space, stream, {Reduction::none}, {x}); },
               "the loss overlaps that of the predictions");
  check_throws([&] { cross_entropy_with_gradient(x, y, x, space, stream, {}, {.log_softmax = x}); },
               "the log-softmax overlaps that of the gradient");
  Tensor<float> row(pool, {3}, stream);
  check_throws(
      [&] {
        cross_entropy_backward(x, y, {}, row.reshape({1, 3}), space, stream,
                               {.class_weights = row});
      },
      "the class weights overlaps that of the gradient");
  check_equal(x.read_to_vec(), {1, 2, 3});
}

BOOST_AUTO_TEST_SUITE_END()
