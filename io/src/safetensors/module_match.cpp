#include "module_match.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

namespace tenure::detail::safetensors {
namespace {

struct Module {
  /// With its final dot, as in "net.fc10.".
  std::string prefix;
  /// The prefix's letters, "netfc"; and its numbers, each with its length first, so that 9 sorts
  /// before 10.
  std::string stem;
  std::vector<std::pair<std::size_t, std::string>> numbers;
  /// The shapes of its tensors, by their last names.
  std::map<std::string, std::vector<std::int64_t>> tensors;
};

Module module_named(const std::string& prefix) {
  Module module{prefix};
  std::string digits;
  for (const char letter : prefix) {
    if (letter >= '0' && letter <= '9') {
      digits += letter;
      continue;
    }
    if (!digits.empty()) module.numbers.emplace_back(digits.size(), digits);
    digits.clear();
    if (letter != '.') module.stem += letter;
  }
  return module;
}

/// In the order of their numbers.
std::vector<Module> modules_in(const TensorShapes& shapes) {
  std::map<std::string, Module> by_prefix;
  for (const auto& [name, shape] : shapes) {
    const std::string prefix = name.substr(0, name.rfind('.') + 1);
    Module& module = by_prefix.try_emplace(prefix, module_named(prefix)).first->second;
    module.tensors[name.substr(prefix.size())].assign(shape.extents().begin(),
                                                      shape.extents().end());
  }
  std::vector<Module> modules;
  modules.reserve(by_prefix.size());
  for (auto& [prefix, module] : by_prefix) modules.push_back(std::move(module));
  std::ranges::sort(modules, {}, &Module::numbers);
  return modules;
}

}  // namespace

std::optional<std::map<std::string, std::string>> match_modules(const TensorShapes& wanted,
                                                                const TensorShapes& given) {
  if (wanted.size() != given.size()) return std::nullopt;
  const std::vector<Module> modules = modules_in(given);
  std::map<decltype(Module::tensors), std::deque<const Module*>> alike;
  for (const Module& module : modules) {
    auto& group = alike[module.tensors];
    if (!group.empty() && group.front()->stem != module.stem) return std::nullopt;
    group.push_back(&module);
  }

  std::map<std::string, std::string> names;
  std::map<std::string, const Module*> latest_of_stem;
  for (const Module& module : modules_in(wanted)) {
    auto& group = alike[module.tensors];
    if (group.empty()) return std::nullopt;
    const Module* found = group.front();
    group.pop_front();
    const Module* before = std::exchange(latest_of_stem[found->stem], found);
    if (before != nullptr && before->numbers >= found->numbers) return std::nullopt;
    for (const auto& [last, shape] : module.tensors) {
      names.emplace(module.prefix + last, found->prefix + last);
    }
  }
  return names;
}

}  // namespace tenure::detail::safetensors
