// Warp-level GEMMs on tensor cores (mma.sync), in 16 by 16 blocks, with bfloat16 operands in shared
// memory. Addresses and pitches are in bytes. This needs sm_90.
#pragma once

#include <cstdint>

namespace tenure::detail::mma {

inline constexpr int kSide = 16;
inline constexpr int kSideBytes = kSide * 2;

/// An operand fragment: a thread's four bfloat16 pairs of a block.
struct Packed {
  std::uint32_t pairs[4];
};

/// An accumulator fragment: a thread's four float pairs of a block. Pairs 0 and 2 are in one row,
/// and 1 and 3 are 8 rows down. Pairs 2 and 3 are 8 columns to the right of 0 and 1.
struct Block {
  float at[8];

  __device__ float& cell(int pair, int side) { return at[(2 * pair) + side]; }
  [[nodiscard]] __device__ float cell(int pair, int side) const { return at[(2 * pair) + side]; }
  __device__ static int row_of(int pair, int lane) { return (lane >> 2) + ((pair & 1) * 8); }
  __device__ static int column_of(int pair, int lane) { return ((lane & 3) * 2) + (pair / 2 * 8); }
};

__device__ inline int lane() { return static_cast<int>(threadIdx.x % 32); }

/// A thread's address for ldmatrix and stmatrix: one row of one 8 by 8 quarter of a block. These
/// order the quarters down first, or across first.
__device__ inline unsigned down_first(unsigned block, int pitch) {
  return block + (lane() % 16 * pitch) + (lane() / 16 * 16);
}
__device__ inline unsigned across_first(unsigned block, int pitch) {
  return block + (((lane() % 8) + (lane() / 16 * 8)) * pitch) + (lane() / 8 % 2 * 16);
}

template <bool kTransposes = false>
__device__ Packed load(unsigned address) {
  Packed p{};
  if constexpr (kTransposes) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(p.pairs[0]), "=r"(p.pairs[1]), "=r"(p.pairs[2]), "=r"(p.pairs[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(p.pairs[0]), "=r"(p.pairs[1]), "=r"(p.pairs[2]), "=r"(p.pairs[3])
                 : "r"(address)
                 : "memory");
  }
  return p;
}

__device__ inline void store(unsigned address, const Packed& p) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
               "r"(p.pairs[0]), "r"(p.pairs[1]), "r"(p.pairs[2]), "r"(p.pairs[3])
               : "memory");
}

/// Rounds two floats to a bfloat16 pair. With `kRelu`, applies ReLU too. NaN stays NaN.
template <bool kRelu = false>
__device__ std::uint32_t pack(float first, float second) {
  std::uint32_t pair = 0;
  if constexpr (kRelu) {  // NOLINT(bugprone-branch-clone): the instructions differ.
    asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

template <bool kRelu = false>
__device__ Packed pack(const Block& block) {
  Packed packed{};
#pragma unroll
  for (int i = 0; i < 4; ++i) packed.pairs[i] = pack<kRelu>(block.cell(i, 0), block.cell(i, 1));
  return packed;
}

/// Multiplies two bfloat16 pairs, element by element.
__device__ inline std::uint32_t times(std::uint32_t a, std::uint32_t b) {
  asm("mul.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
/// For each bfloat16 of a pair, 1 if it is positive and otherwise 0: ReLU's derivative.
__device__ inline std::uint32_t is_positive(std::uint32_t a) {
  asm("set.gt.bf16x2.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(0));
  return a;
}

__device__ inline void multiply_add(Block& accumulator, const Packed& a, const Packed& b) {
#pragma unroll
  for (int pair = 0; pair < 4; pair += 2) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(accumulator.cell(pair, 0)), "+f"(accumulator.cell(pair, 1)),
          "+f"(accumulator.cell(pair + 1, 0)), "+f"(accumulator.cell(pair + 1, 1))
        : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b.pairs[pair]),
          "r"(b.pairs[pair + 1]));
  }
}

/// Whether a GEMM's K dimension runs along an operand's stored rows, or down its columns.
enum class Sum : std::uint8_t { along, down };

/// Iterates along K over an operand that is `kCount` blocks wide, loading one step at a time.
template <int kCount, Sum kSum>
struct Strip {
  unsigned address;
  int pitch;

  struct Step {
    Packed blocks[kCount];
  };

  __device__ Step next() {
    constexpr bool kIsDown = kSum == Sum::down;
    Step step;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      step.blocks[i] = load<kIsDown>(address + (i * (kIsDown ? kSideBytes : kSide * pitch)));
    }
    address += kIsDown ? kSide * pitch : kSideBytes;
    return step;
  }
};

template <int kCount, Sum kSum>
__device__ Strip<kCount, kSum> left_operand(unsigned first, int pitch) {
  return {kSum == Sum::along ? down_first(first, pitch) : across_first(first, pitch), pitch};
}
template <int kCount, Sum kSum>
__device__ Strip<kCount, kSum> right_operand(unsigned first, int pitch) {
  return {kSum == Sum::along ? across_first(first, pitch) : down_first(first, pitch), pitch};
}

/// An operand whose elements are all 1.
struct Ones {
  __device__ static Strip<1, Sum::down>::Step next() {
    constexpr std::uint32_t kPair = 0x3F80'3F80;
    return {{{{kPair, kPair, kPair, kPair}}}};
  }
};

/// A GEMM accumulator of `M` by `N` blocks, in registers.
template <int M, int N>
struct Accumulator {
  Block blocks[M][N];

  /// Calls `visit(block, row, column)` for each block, with its first row and column.
  template <class Visit>
  __device__ void each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < M * N; ++i) visit(blocks[i / N][i % N], i / N * kSide, i % N * kSide);
  }

  /// Accumulates `left` times `right`. Each K step's loads overlap the MMAs of the step before.
  template <int kTotalK, class Left, class Right>
  __device__ void add_mma(Left left, Right right) {
    auto a = left.next();
    auto b = right.next();
#pragma unroll
    for (int done = kSide; done < kTotalK; done += kSide) {
      const auto next_a = left.next();
      const auto next_b = right.next();
      multiply(a, b);
      a = next_a;
      b = next_b;
    }
    multiply(a, b);
  }

  /// As above, for a K that is known only at run time, in unrolled chunks of `kUnrolledK`.
  template <int kUnrolledK, class Left, class Right>
  __device__ void add_mma(Left left, Right right, int total_k) {
#pragma unroll 1
    do {
      add_mma<kUnrolledK, Left&, Right&>(left, right);
    } while ((total_k -= kUnrolledK) > 0);
  }

 private:
  __device__ void multiply(const auto& a, const auto& b) {
#pragma unroll
    for (int i = 0; i < M * N; ++i)
      multiply_add(blocks[i / N][i % N], a.blocks[i / N], b.blocks[i % N]);
  }
};

}  // namespace tenure::detail::mma
