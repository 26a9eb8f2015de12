// Fills memory with an element of any size. The element travels in the kernel's arguments, so the
// caller's copy need not outlive the call, and a graph can record it.
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cuda_call.hpp"
#include "stream_cuda.hpp"

namespace tenure::detail {
namespace {

constexpr std::size_t kPieceBytes = 1024;
constexpr unsigned kBlockSize = 256;
constexpr std::size_t kMaxBlocks = 1 << 16;

/// Part of an element, or usually all of it.
template <class Word>
struct Piece {
  Word words[kPieceBytes / sizeof(Word)];
  std::size_t size;
};

template <class Word>
__global__ void fill_kernel(Word* to, std::size_t count, std::size_t element_words,
                            const __grid_constant__ Piece<Word> piece) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count * piece.size;
       i += stride) {
    const std::size_t element = piece.size == 1 ? i : i / piece.size;
    const std::size_t word = i - (element * piece.size);
    to[(element * element_words) + word] = piece.words[word];
  }
}

template <class Word>
void fill_words(std::span<std::byte> to, std::span<const std::byte> element, cudaStream_t stream) {
  const std::size_t count = to.size() / element.size();
  for (std::size_t offset = 0; offset < element.size(); offset += kPieceBytes) {
    const std::size_t bytes = std::min(kPieceBytes, element.size() - offset);
    Piece<Word> piece{{}, bytes / sizeof(Word)};
    std::memcpy(piece.words, element.data() + offset, bytes);

    const std::size_t blocks = std::min((count * piece.size / kBlockSize) + 1, kMaxBlocks);
    const cudaLaunchConfig_t launch{
        dim3(static_cast<unsigned>(blocks)), dim3(kBlockSize), 0, stream, nullptr, 0};
    check_cuda(
        cudaLaunchKernelEx(&launch, fill_kernel<Word>, reinterpret_cast<Word*>(to.data() + offset),
                           count, element.size() / sizeof(Word), piece),
        "fill");
  }
}

}  // namespace

void fill_on_cuda(std::span<std::byte> to, std::span<const std::byte> element,
                  cudaStream_t stream) {
  const auto alignment = reinterpret_cast<std::uintptr_t>(to.data()) | element.size();
  if (alignment % sizeof(std::uint32_t) == 0) {
    fill_words<std::uint32_t>(to, element, stream);
  } else {
    fill_words<std::uint8_t>(to, element, stream);
  }
}

}  // namespace tenure::detail
