// Products by a group of four warps, with Hopper's wgmma. products.cuh says what they compute.
#pragma once

#include "narrow/device/shared_memory.cuh"

namespace tenure::detail::wgmma {

template <class Operand>
TENURE_DEVICE std::uint64_t descriptor_of(Operand operand) {
  // Volatile, or the compiler would compute them all once, and spill them.
  std::uint64_t descriptor = 0;
  asm volatile("{.reg .b32 low; add.u32 low, %1, %2; mov.b64 %0, {low, %3};}"
               : "=l"(descriptor)
               : "r"(operand.base / 16),
                 "r"((Operand::kInnerBytes / 16 << 16) + (operand.offset / 16)),
                 "n"(Operand::kOuterBytes / 16));
  return descriptor;
}

#define TENURE_SUMS(first)                                                                        \
  "+f"(sums[first].x), "+f"(sums[first].y), "+f"(sums[(first) + 1].x), "+f"(sums[(first) + 1].y), \
      "+f"(sums[(first) + 2].x), "+f"(sums[(first) + 2].y), "+f"(sums[(first) + 3].x),            \
      "+f"(sums[(first) + 3].y)

// NOLINTBEGIN(bugprone-branch-clone): the instructions differ.
template <int kSquares, int kAdds, int kTransposed>
TENURE_DEVICE void issue(float2* sums, const Bits* left, std::uint64_t right) {
  if constexpr (kSquares == 4) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, "
        "%9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, "
        "%27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, %37, 1, 1, %38;"
        : TENURE_SUMS(0), TENURE_SUMS(4), TENURE_SUMS(8), TENURE_SUMS(12)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(kAdds),
          "n"(kTransposed));
  } else if constexpr (kSquares == 2) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, "
        "%9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19}, %20, %21, 1, 1, %22;"
        : TENURE_SUMS(0), TENURE_SUMS(4)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(kAdds),
          "n"(kTransposed));
  } else {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7}, "
        "{%8, %9, %10, %11}, %12, %13, 1, 1, %14;"
        : TENURE_SUMS(0)
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(kAdds),
          "n"(kTransposed));
  }
}

/// Both operands are transposed.
template <int kSquares>
TENURE_DEVICE void issue(float2* sums, std::uint64_t left, std::uint64_t right) {
  if constexpr (kSquares == 4) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, "
        "%9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, "
        "%27, %28, %29, %30, %31}, %32, %33, 1, 1, 1, 1, 1;"
        : TENURE_SUMS(0), TENURE_SUMS(4), TENURE_SUMS(8), TENURE_SUMS(12)
        : "l"(left), "l"(right));
  } else if constexpr (kSquares == 2) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, "
        "%9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 1, 1;"
        : TENURE_SUMS(0), TENURE_SUMS(4)
        : "l"(left), "l"(right));
  } else {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7}, "
        "%8, %9, 1, 1, 1, 1, 1;"
        : TENURE_SUMS(0)
        : "l"(left), "l"(right));
  }
}
// NOLINTEND(bugprone-branch-clone)

#undef TENURE_SUMS

/// Calls `visit(Index<first>{}, Index<count>{})` for pieces of 4, 2 or 1 squares.
template <int kSquares, int kFirst = 0, class Visit>
TENURE_DEVICE void each_piece(const Visit& visit) {
  if constexpr (kSquares > 0) {
    constexpr int kCount = kSquares >= 4 ? 4 : kSquares >= 2 ? 2 : 1;
    visit(Index<kFirst>{}, Index<kCount>{});
    each_piece<kSquares - kCount, kFirst + kCount>(visit);
  }
}

/// Keeps the compiler from moving any use of the sums past here.
template <int kColumns>
TENURE_DEVICE void pin(FloatTile<kColumns>& sums) {
#pragma unroll
  for (float2& pair : sums.at) asm volatile("" : "+f"(pair.x), "+f"(pair.y)::"memory");
}

TENURE_DEVICE void begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TENURE_DEVICE void finish() {
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
}

template <int kColumns, int kLength, class Right>
TENURE_DEVICE FloatTile<kColumns> tile_times(Bf16Tile<kLength> left, Right right) {
#pragma unroll
  for (Bits& pair : left.at) asm volatile("" : "+r"(pair)::"memory");
  FloatTile<kColumns> sums;  // The first step overwrites them.
  begin();
  each_piece<squares_in(kColumns)>([&]<int kFirst, int kCount>(Index<kFirst>, Index<kCount>) {
    float2* own = &sums.at[4 * kFirst];
    issue<kCount, false, Right::kIsTransposed>(own, left.at, descriptor_of(right.from(kFirst, 0)));
#pragma unroll
    for (int inner = 1; inner < squares_in(kLength); ++inner) {
      issue<kCount, true, Right::kIsTransposed>(own, &left.at[4 * inner],
                                                descriptor_of(right.from(kFirst, inner)));
    }
  });
  finish();
  pin(sums);
  return sums;
}

template <int kSteps, int kStepBytes, int kColumns, int kDown, class Operand>
TENURE_DEVICE void add_shared_times(FloatTile<kColumns> (&sums)[kDown], Operand left,
                                    Operand right) {
  static_assert(Operand::kIsTransposed);
#pragma unroll
  for (auto& tile : sums) pin(tile);
  begin();
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int down = 0; down < kDown; ++down) {
      each_piece<squares_in(kColumns)>([&]<int kFirst, int kCount>(Index<kFirst>, Index<kCount>) {
        issue<kCount>(&sums[down].at[4 * kFirst], descriptor_of(left.from(4 * down, 0)),
                      descriptor_of(right.from(kFirst, 0)));
      });
    }
    left.offset += kStepBytes;
    right.offset += kStepBytes;
  }
  finish();
#pragma unroll
  for (auto& tile : sums) pin(tile);
}

}  // namespace tenure::detail::wgmma
