// Folds per-feature layers into the dense layers beside them, in float64.
#include <algorithm>
#include <cmath>
#include <limits>

#include <tenure/internal/model_walk.hpp>

namespace tenure {
namespace {

using namespace detail;
using Numbers = std::vector<double>;

/// `activation((x - center) * factor + offset)`.
struct Affine {
  Numbers center;
  Numbers factor;
  Numbers offset;
  Activation activation = Activation::linear;
};

std::optional<Affine> affine_of(const Layer& layer) {
  if (const auto* scaling = std::get_if<Scaling>(&layer)) {
    return Affine{scaling->center.to_doubles(), scaling->factor.to_doubles(),
                  scaling->offset.to_doubles()};
  }
  const auto* norm = std::get_if<BatchNorm>(&layer);
  if (norm == nullptr) return std::nullopt;
  Numbers factor = norm->scale.to_doubles();
  const Numbers variance = norm->running_variance.to_doubles();
  for (std::size_t i = 0; i < factor.size(); ++i)
    factor[i] /= std::sqrt(variance[i] + norm->epsilon);
  return Affine{norm->running_mean.to_doubles(), factor, norm->bias.to_doubles(), norm->activation};
}

/// A layer in a sequence whose stacks have been flattened.
struct Link {
  std::string place;
  Layer* layer;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... reason) const {
    fail("folded", "layer ", place, ", a ", kind_of(*layer), ", cannot be left out: ", reason...);
  }
  /// `remove_no_ops` takes it away later.
  void leave_out() const { *layer = Identity{}; }
};

/// Whether a layer changes nothing in evaluation.
bool is_no_op(const Layer& layer) {
  return std::holds_alternative<Identity>(layer) || std::holds_alternative<Dropout>(layer);
}

void list_chain(Stack& stack, const std::string& place, std::vector<Link>& chain);

void list_chain(Layer& layer, const std::string& place, std::vector<Link>& chain) {
  if (auto* stack = std::get_if<Stack>(&layer)) {
    list_chain(*stack, place, chain);
  } else if (!is_no_op(layer)) {
    chain.push_back({place, &layer});
  }
}

void list_chain(Stack& stack, const std::string& place, std::vector<Link>& chain) {
  for (std::size_t index = 0; index < stack.children.size(); ++index) {
    list_chain(stack.children[index], inside(place, index), chain);
  }
}

/// Replaces each weight by `change(weight, bias, output, input)`, which may add to the bias.
template <class Change>
void rewrite(Dense& dense, const Link& source, Numbers bias, const Change& change) {
  const std::size_t inputs = dense.weights.shape()[1];
  std::vector<float> weights = dense.weights.to_floats();
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = change(weights[i], bias[i / inputs], i / inputs, i % inputs);
  }
  const auto fits = [](double x) { return std::abs(x) <= std::numeric_limits<float>::max(); };
  if (!std::ranges::all_of(weights, fits) || !std::ranges::all_of(bias, fits)) {
    source.refuse("the folded weights would not be finite");
  }
  dense.weights = Parameter(dense.weights.shape(), weights);
  dense.bias = Parameter::from_doubles({std::ssize(bias)}, bias);
}

Numbers bias_of(const Dense& dense) {
  return dense.bias ? dense.bias->to_doubles() : Numbers(dense.weights.shape()[0]);
}

void fold_after(Dense& dense, const Affine& affine, const Link& source) {
  Numbers bias = bias_of(dense);
  for (std::size_t i = 0; i < bias.size(); ++i) {
    bias[i] = ((bias[i] - affine.center[i]) * affine.factor[i]) + affine.offset[i];
  }
  rewrite(dense, source, bias, [&](double weight, double&, std::size_t output, std::size_t) {
    return static_cast<float>(weight * affine.factor[output]);
  });
  dense.activation = affine.activation;
}

/// A folded layer rounds its pre-activations to float32 before its bias takes the centers away.
void require_digits(const Affine& affine, const Link& source) {
  constexpr double kLargestError = 1e-3;
  for (std::size_t i = 0; i < affine.center.size(); ++i) {
    const double error =
        std::abs(affine.center[i] * affine.factor[i]) * std::numeric_limits<float>::epsilon() / 2;
    if (error > kLargestError * (1 + std::abs(affine.offset[i]))) {
      source.refuse("feature ", i, " varies so little around ", affine.center[i],
                    " that float32 would lose it");
    }
  }
}

void fold_before(Dense& dense, const Affine& affine, const Link& source) {
  require_digits(affine, source);
  rewrite(dense, source, bias_of(dense),
          [&](double weight, double& bias, std::size_t, std::size_t input) {
            // With the rounded weight, so that an input at the center still cancels.
            const auto scaled = static_cast<float>(weight * affine.factor[input]);
            bias += (weight * affine.offset[input]) - (scaled * affine.center[input]);
            return scaled;
          });
}

/// Adds the dense layers that take this layer's input. False if anything else takes it.
bool list_readers(Layer& layer, std::vector<Dense*>& readers) {
  std::vector<Link> chain;
  list_chain(layer, "", chain);
  if (chain.empty()) return false;
  if (auto* dense = std::get_if<Dense>(chain.front().layer)) {
    readers.push_back(dense);
    return true;
  }
  auto* parallel = std::get_if<Parallel>(chain.front().layer);
  if (parallel == nullptr) return false;
  if (parallel->gate && parallel->combine == Combine::filter) readers.push_back(&*parallel->gate);
  return std::ranges::all_of(parallel->branches,
                             [&](Layer& branch) { return list_readers(branch, readers); });
}

void fold_chain(const std::vector<Link>& chain);

void fold_branches(Parallel& parallel, const std::string& place) {
  for (std::size_t index = 0; index < parallel.branches.size(); ++index) {
    const Link branch{inside(place, index), &parallel.branches[index]};
    std::vector<Link> chain;
    list_chain(*branch.layer, branch.place, chain);
    if (chain.empty()) branch.refuse("its branch would be empty");
    fold_chain(chain);
  }
}

void fold_chain(const std::vector<Link>& chain) {
  // First into the layer before, which can take on an activation too.
  Dense* before = nullptr;
  for (const Link& link : chain) {
    const auto affine = affine_of(*link.layer);
    if (affine && before != nullptr && before->activation == Activation::linear) {
      fold_after(*before, *affine, link);
      link.leave_out();
      continue;
    }
    before = std::get_if<Dense>(link.layer);
    if (auto* parallel = std::get_if<Parallel>(link.layer)) fold_branches(*parallel, link.place);
  }

  Layer* after = nullptr;
  for (std::size_t index = chain.size(); index-- > 0;) {
    const Link& link = chain[index];
    const auto affine = affine_of(*link.layer);
    if (!affine) {
      if (!is_no_op(*link.layer)) after = link.layer;
      continue;
    }
    if (affine->activation != Activation::linear) {
      link.refuse("it has an activation, and no linear Dense comes before it");
    }
    std::vector<Dense*> readers;
    if (after == nullptr || !list_readers(*after, readers)) {
      link.refuse("no linear Dense comes just before it, and no Dense just after it");
    }
    for (Dense* reader : readers) fold_before(*reader, *affine, link);
    link.leave_out();
  }
}

void remove_no_ops(std::vector<Layer>& layers, std::vector<TrainMode>& modes) {
  for (std::size_t index = layers.size(); index-- > 0;) {
    Layer& layer = layers[index];
    auto* stack = std::get_if<Stack>(&layer);
    if (stack != nullptr) remove_no_ops(stack->children, stack->child_modes);
    if (auto* parallel = std::get_if<Parallel>(&layer))
      remove_no_ops(parallel->branches, parallel->branch_modes);
    if (stack != nullptr ? !stack->children.empty() : !is_no_op(layer)) continue;
    layers.erase(layers.begin() + index);
    if (index < modes.size()) modes.erase(modes.begin() + index);
  }
}

/// Welvet has no skip connection, so each becomes a product with the identity matrix.
void replace_skip_connections(Model& model) {
  constexpr std::int64_t kMaxWeights = 1 << 28;
  std::int64_t weights_left = kMaxWeights;
  for (const PlacedLayer& placed : model.layers()) {
    const auto* parallel = std::get_if<Parallel>(placed.layer);
    if (parallel == nullptr) continue;
    const std::int64_t width = placed.inputs;
    for (Layer& branch : const_cast<Parallel*>(parallel)->branches) {
      if (!std::holds_alternative<Identity>(branch)) continue;
      if (width > weights_left / width) {
        fail("folded", "at layer ", placed.place, ", the skip connections would need over ",
             kMaxWeights, " weights");
      }
      weights_left -= width * width;
      std::vector<float> matrix(width * width);
      for (std::int64_t i = 0; i < width; ++i) matrix[i * (width + 1)] = 1;
      branch = Dense{{{width, width}, matrix}};
    }
  }
}

/// Throws for what folding cannot remove, before it changes any layer's place.
void require_welvet_layers(const Model& model) {
  for_each_layer(model.root.children, [](const std::string& place, const Layer& layer) {
    if (is_no_op(layer) || welvet_has(layer)) return;
    if (const auto* dense = std::get_if<Dense>(&layer)) {
      fail("folded", "layer ", place, " has the activation ", name_of(dense->activation),
           ", which Welvet lacks");
    }
    fail("folded", "layer ", place, " is of the kind ", kind_of(layer), ", which Welvet lacks");
  });
}

}  // namespace

Model folded(const Model& model) {
  Model plain = model;
  replace_skip_connections(plain);
  std::vector<Link> chain;
  list_chain(plain.root, "", chain);
  fold_chain(chain);
  require_welvet_layers(plain);
  remove_no_ops(plain.root.children, plain.root.child_modes);
  return plain;
}

}  // namespace tenure
