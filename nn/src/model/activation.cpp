#include <tenure/internal/fail.hpp>
#include <tenure/nn/activation.hpp>

namespace tenure {

std::string_view name_of(Activation activation) {
  constexpr std::array kNames{"Linear",     "ReLU",        "SiLU",  "GELU", "Tanh",
                              "Sigmoid",    "LeakyReLU",   "ReLU2", "Sine", "Softplus",
                              "Squareplus", "Exponential", "ELU"};
  static_assert(kNames.size() == kActivations.size());
  return detail::name_among(kNames, activation, "an activation");
}

}  // namespace tenure
