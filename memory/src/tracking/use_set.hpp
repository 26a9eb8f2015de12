#pragma once

#include <cstddef>
#include <functional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tenure/memory/detail/lease.hpp>

namespace tenure::detail {

/// The memory that a graph uses. It lists each footprint once, with its strongest access.
class UseSet {
 public:
  void add(const MemoryUse& use) {
    const Key key{use.allocation.get(), use.footprint};
    if (const auto known = indices_.find(key); known == indices_.end()) {
      uses_.push_back(use);
      indices_.emplace(key, uses_.size() - 1);
    } else if (use.access == Access::write) {
      uses_[known->second].access = use.access;
    }
  }

  [[nodiscard]] std::vector<MemoryUse> take() noexcept {
    indices_ = {};
    return std::exchange(uses_, {});
  }

 private:
  using Key = std::pair<const Counted*, Footprint>;
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return std::hash<const Counted*>()(key.first) + (key.second.begin * 1'000'003) +
             key.second.end;
    }
  };

  std::vector<MemoryUse> uses_;
  std::unordered_map<Key, std::size_t, Hash> indices_;
};

}  // namespace tenure::detail
