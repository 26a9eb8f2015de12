// Every layer's forward pass in float64 and plain loops, for finite differences.
#pragma once

#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <tenure/nn.hpp>

#include "encoding_reference.hpp"

namespace tenure::testing {

class LayerReference {
 public:
  LayerReference(const Model& model, bool in_training);

  [[nodiscard]] Rows forward(const Rows& inputs) const { return apply("", root_, inputs); }

  /// By their names in the model.
  std::map<std::string, std::vector<double>> parameters;
  /// What the model's one dropout multiplies by, in training.
  std::vector<double> dropout_factors;

 private:
  // `prefix` starts the names of the layer's parameters.
  [[nodiscard]] Rows apply(const std::string& prefix, const Layer& layer, const Rows& x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const Dense& dense, const Rows& x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const BatchNorm& norm, Rows x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const Dropout& dropout, Rows x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const Scaling& scaling, Rows x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const LayerNorm& norm, Rows x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const Embedding& embedding,
                           const Rows& x) const;
  [[nodiscard]] static Rows apply(const std::string& /*prefix*/, const Identity& /*identity*/,
                                  Rows x) {
    return x;
  }
  [[noreturn]] static Rows apply(const std::string& /*prefix*/, const CustomLayer& layer,
                                 const Rows& /*x*/) {
    throw std::logic_error("there is no reference for " + layer.type);
  }
  [[nodiscard]] static Rows apply(const std::string& prefix, const View& view, const Rows& x);
  [[nodiscard]] Rows apply(const std::string& prefix, const Stack& stack, Rows x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const Parallel& parallel,
                           const Rows& x) const;
  [[nodiscard]] Rows apply(const std::string& prefix, const HashGrid& grid, const Rows& x) const;
  template <class Encoding>
  [[nodiscard]] static auto apply(const std::string& /*prefix*/, const Encoding& encoding,
                                  const Rows& x) -> decltype(encode(encoding, x)) {
    return encode(encoding, x);
  }

  Stack root_;
  bool in_training_;
};

}  // namespace tenure::testing
