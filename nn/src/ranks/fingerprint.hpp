// A hash that is the same with every compiler and standard library, so that ranks may compare it.
// Each part is a 64-bit word w, and turns the value v, at first 0, into s(v + s(w + 1)), where s is
// SplitMix64's finaliser. Bytes are their count, and then little-endian words, padded with zeros.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <tenure/internal/random.hpp>

namespace tenure::detail {

class Fingerprint {
 public:
  [[nodiscard]] std::uint64_t value() const { return value_; }

  void add(std::integral auto part) {
    value_ = scramble(value_ + scramble(static_cast<std::uint64_t>(part) + 1));
  }
  void add(double real) { add(std::bit_cast<std::uint64_t>(real)); }
  void add(std::string_view bytes) {
    static_assert(std::endian::native == std::endian::little);
    add(bytes.size());
    while (!bytes.empty()) {
      std::uint64_t word = 0;
      const std::size_t count = std::min(sizeof(word), bytes.size());
      std::memcpy(&word, bytes.data(), count);
      add(word);
      bytes.remove_prefix(count);
    }
  }
  template <class Number>
  void add(const std::vector<Number>& numbers) {
    add(std::string_view(reinterpret_cast<const char*>(numbers.data()),
                         numbers.size() * sizeof(Number)));
  }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace tenure::detail
