// Lets loss_bridge.py call the losses on PyTorch's memory. The structs are laid out as there.
#include <optional>
#include <string>
#include <string_view>

#include <tenure/internal/visit_dtype.hpp>
#include <tenure/loss.hpp>

namespace {

using namespace tenure;

/// Absent if the rank is negative.
struct Operand {
  void* data;
  std::int64_t dtype;
  std::int64_t rank;
  std::int64_t extents[Shape::kMaxRank];
  std::int64_t strides[Shape::kMaxRank];
};

struct Call {
  const char* function;
  std::int64_t gpu;  ///< Negative for the CPU.
  std::int64_t reduction;
  /// The label smoothing, the delta or the positive weight.
  double parameter;
  double scale;
  std::int64_t ignores;
  std::int64_t ignore_index;
  Operand predictions, targets, weights, upstream;
  Operand loss, gradient, log_softmax, log_sum_exp, correct;
};

std::optional<TensorOut> view_of(const Operand& operand, Device device) {
  if (operand.rank < 0) return std::nullopt;
  const Shape shape(std::span(operand.extents, operand.rank));
  const std::span strides(operand.strides, operand.rank);
  return detail::visit_dtype(static_cast<DType>(operand.dtype), [&]<class T>(T) {
    DeviceSpan<T> memory(device, static_cast<T*>(operand.data),
                         detail::spanned_elements(shape, strides));
    return TensorOut(TensorView<T>(memory, shape, strides));
  });
}

class Runner {
 public:
  explicit Runner(const Call& call)
      : call_(call),
        device_(call.gpu < 0 ? Device::cpu() : Device::cuda(static_cast<int>(call.gpu))),
        stream_(device_),
        workspace_(MemoryPool(device_), stream_) {}

  void run() {
    const std::string_view name = call_.function;
    const auto reduction = static_cast<Reduction>(call_.reduction);
    const LossOutputs outputs{view(call_.loss)};
    if (name == "cross_entropy") {
      CrossEntropyOptions options{reduction, call_.parameter, {}, view(call_.weights)};
      if (call_.ignores != 0) options.ignore_index = call_.ignore_index;
      run_form(cross_entropy, cross_entropy_backward, cross_entropy_with_gradient, options,
               CrossEntropyOutputs{outputs.loss, view(call_.log_softmax), view(call_.log_sum_exp),
                                   view(call_.correct)});
    } else if (name == "mse") {
      run_form(mse, mse_backward, mse_with_gradient, MseOptions{reduction}, outputs);
    } else if (name == "huber") {
      run_form(huber, huber_backward, huber_with_gradient, HuberOptions{reduction, call_.parameter},
               outputs);
    } else if (name == "bce_with_logits") {
      run_form(bce_with_logits, bce_with_logits_backward, bce_with_logits_with_gradient,
               BceOptions{reduction, call_.parameter, view(call_.weights)}, outputs);
    } else if (reduction == Reduction::sum) {
      run_reduction(sum, sum_backward, sum_with_gradient, outputs);
    } else {
      run_reduction(mean, mean_backward, mean_with_gradient, outputs);
    }
    stream_.synchronize();
    workspace_.check();
  }

 private:
  using In = const TensorIn&;
  using Out = const TensorOut&;

  [[nodiscard]] std::optional<TensorOut> view(const Operand& operand) const {
    return view_of(operand, device_);
  }
  [[nodiscard]] Upstream upstream() const { return {view(call_.upstream), call_.scale}; }

  /// The form is told by which outputs there are.
  template <class Options, class Outputs>
  void run_form(auto forward, auto backward,
                Loss (*both)(In, In, const Upstream&, Out, LossWorkspace&, const Stream&,
                             const Options&, const Outputs&),
                const Options& options, const Outputs& outputs) {
    const TensorIn x = view(call_.predictions).value();
    const TensorIn y = view(call_.targets).value();
    const std::optional<TensorOut> gradient = view(call_.gradient);
    if (!gradient) {
      forward(x, y, workspace_, stream_, options, outputs);
    } else if (!outputs.loss) {
      backward(x, y, upstream(), *gradient, workspace_, stream_, options);
    } else {
      both(x, y, upstream(), *gradient, workspace_, stream_, options, outputs);
    }
  }

  void run_reduction(auto forward, auto backward,
                     Loss (*both)(In, const Upstream&, Out, LossWorkspace&, const Stream&,
                                  const LossOutputs&),
                     const LossOutputs& outputs) {
    const TensorIn x = view(call_.predictions).value();
    const std::optional<TensorOut> gradient = view(call_.gradient);
    if (!gradient) {
      forward(x, workspace_, stream_, outputs);
    } else if (!outputs.loss) {
      backward(upstream(), *gradient, workspace_, stream_);
    } else {
      both(x, upstream(), *gradient, workspace_, stream_, outputs);
    }
  }

  const Call& call_;
  Device device_;
  Stream stream_;
  LossWorkspace workspace_;
};

}  // namespace

/// Blocks. Gives the error's message, or null.
extern "C" const char* run_loss(const void* call) try {
  Runner(*static_cast<const Call*>(call)).run();
  return nullptr;
} catch (const std::exception& error) {
  static std::string message;
  return (message = error.what()).c_str();
}
