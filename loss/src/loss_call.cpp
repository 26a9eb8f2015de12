#include "loss_call.hpp"

#include "memory/src/fail.hpp"
#include "tensor/src/operands.hpp"

namespace tenure::detail {

LossCall::LossCall(const LossRequest& request, const Shape& items)
    : request_(request), items_(items) {
  const char* operation = request.operation;
  const Stream& stream = request.stream;
  require_dtype(operation, "the predictions", request.predictions, DType::float32);
  if (request.reduction == Reduction::mean && items.elements() == 0) {
    fail(operation, "the shape ", request.predictions.shape(), " has nothing to take the mean of");
  }
  leases_.push_back(reading(operation, request.predictions, stream));
  leases_.push_back(reading(operation, request.targets, stream));
  leases_.emplace_back(operation, request.workspace.partials_.region(), stream, Access::write);

  if (const TensorOut* gradient = request.gradient) {
    require_dtype(operation, "the gradient", *gradient, DType::float32);
    require_shape(operation, "the gradient", *gradient, request.predictions.shape());
    require_same_or_apart(operation, request.predictions, *gradient);
    require_apart(operation, request.targets, *gradient);
    leases_.push_back(writing(operation, *gradient, stream));

    if (const TensorIn* values = upstream_values()) {
      require_dtype(operation, "the upstream gradient", *values, DType::float32);
      if (values->size() != 1) {
        require_shape(operation, "unless it is one value, the upstream gradient", *values, items);
      }
      require_apart(operation, *values, *gradient);
      leases_.push_back(reading(operation, *values, stream));
    }
  }

  if (request.upstream == nullptr) {
    const Shape shape = request.reduction == Reduction::none ? items : Shape();
    result_ = Tensor<float>(request.workspace.partials_.pool(), shape, stream);
    leases_.push_back(writing(operation, result_, stream));
  }
}

const TensorIn* LossCall::upstream_values() const {
  const Upstream* upstream = request_.upstream;
  return upstream != nullptr && upstream->values ? &*upstream->values : nullptr;
}

bool LossCall::is_contiguous() const {
  const auto contiguous = [](const TensorIn* view) {
    return view == nullptr || view->is_contiguous();
  };
  return contiguous(&request_.predictions) && contiguous(&request_.targets) &&
         contiguous(request_.gradient) && contiguous(upstream_values());
}

LossOutputs LossCall::outputs(bool flat) const {
  LossOutputs out{.items = items_.elements(), .partials = request_.workspace.partials_.get()};
  if (request_.reduction == Reduction::mean) out.total_scale = 1 / static_cast<double>(out.items);

  auto* result = reinterpret_cast<float*>(result_.view().region().data);
  (request_.reduction == Reduction::none ? out.item_losses : out.total) = result;

  if (request_.gradient != nullptr) out.gradient = walk_of(*request_.gradient, flat);
  const float scale = request_.upstream != nullptr ? request_.upstream->scale : 1;
  out.gradient_scale = static_cast<float>(scale * out.total_scale);
  if (const TensorIn* values = upstream_values()) {
    out.upstream = values->size() == 1 ? Walk{.data = values->region().data, .step = 0}
                                       : walk_of(*values, flat);
  }
  return out;
}

Loss LossCall::take_loss() { return {std::move(result_), request_.workspace.labels_}; }

}  // namespace tenure::detail
