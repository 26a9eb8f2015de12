// Fills memory with an element of any size, by the driver's memsets and copies alone. A kernel
// would be loaded at its first launch, and loading waits for all the work on the device. The
// element travels in the calls' arguments, so the caller's copy need not outlive them, and a graph
// can record them.
#include <algorithm>
#include <cstdint>
#include <cstring>

#include <tenure/internal/cuda_call.hpp>

#include "driver_cuda.hpp"
#include "stream_cuda.hpp"

namespace tenure::detail {
namespace {

/// A strided memset takes about 0.6 ns an element, so past this many a copy is faster.
constexpr std::size_t kMostStridedElements = 4096;

template <class Word>
Word word_at(std::span<const std::byte> element, std::size_t offset) {
  Word word{};
  std::memcpy(&word, &element[offset], sizeof(word));
  return word;
}

bool consists_of_words(std::span<std::byte> to, std::span<const std::byte> element,
                       std::size_t word_bytes) {
  return (device_address(to.data()) | element.size()) % word_bytes == 0;
}

/// Sets the first `count` elements, with one strided memset for each word of the element.
template <class Word>
void set_each_word(std::byte* to, std::size_t count, std::span<const std::byte> element,
                   const auto& memset_2d, cudaStream_t stream) {
  for (std::size_t offset = 0; offset < element.size(); offset += sizeof(Word)) {
    check_driver(memset_2d(device_address(to + offset), element.size(),
                           word_at<Word>(element, offset), 1, count, stream),
                 "fill");
  }
}

}  // namespace

bool try_memset(std::span<std::byte> to, std::span<const std::byte> element, cudaStream_t stream) {
  const auto sets_by = [&]<class Word>(Word /*type*/, const auto& memset) {
    if (!consists_of_words(to, element, sizeof(Word)) ||
        !std::equal(element.begin() + sizeof(Word), element.end(), element.begin())) {
      return false;
    }
    check_driver(memset(device_address(to.data()), word_at<Word>(element, 0),
                        to.size() / sizeof(Word), stream),
                 "fill");
    return true;
  };
  return sets_by(std::uint32_t{}, driver().memset_32) ||
         sets_by(std::uint16_t{}, driver().memset_16) || sets_by(std::uint8_t{}, driver().memset_8);
}

void fill_by_doubling(std::span<std::byte> to, std::span<const std::byte> element,
                      cudaStream_t stream) {
  const std::size_t count = std::min(to.size() / element.size(), kMostStridedElements);
  if (consists_of_words(to, element, sizeof(std::uint32_t))) {
    set_each_word<std::uint32_t>(to.data(), count, element, driver().memset_2d_32, stream);
  } else {
    set_each_word<std::uint8_t>(to.data(), count, element, driver().memset_2d_8, stream);
  }
  for (std::size_t done = count * element.size(); done < to.size(); done *= 2) {
    check_cuda(cudaMemcpyAsync(&to[done], to.data(), std::min(done, to.size() - done),
                               cudaMemcpyDefault, stream),
               "fill");
  }
}

}  // namespace tenure::detail
