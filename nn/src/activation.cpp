#include <tenure/nn/activation.hpp>

#include "memory/src/fail.hpp"

namespace tenure {

std::string_view name_of(Activation activation) {
  constexpr std::array<std::string_view, kActivations.size()> kNames{
      "Linear", "ReLU", "SiLU", "GELU", "Tanh", "Sigmoid", "LeakyReLU", "ReLU2"};
  const auto index = static_cast<std::size_t>(activation);
  if (index >= kNames.size()) detail::fail("Activation", index, " is not an activation");
  return kNames[index];
}

}  // namespace tenure
