// The losses work on *packs*: a few adjacent elements, held in registers in the working type. A GPU
// loads and stores an aligned pack as 16-byte vectors, which it needs to reach full bandwidth.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include <tenure/internal/real.hpp>
#include <tenure/internal/visit_dtype.hpp>

namespace tenure::detail {

inline constexpr int kLineBytes = 128;
inline constexpr int kVectorBytes = 16;
template <class T>
inline constexpr int kPackSize = kVectorBytes / sizeof(T);

/// A pack's size, as the argument of a generic lambda.
template <int N>
using Width = std::integral_constant<int, N>;

template <class Real, int N>
struct Pack {
  Real values[N];

  /// Makes the pack whose value k is `element(k)`.
  template <class Element>
  TENURE_INLINE static Pack of(const Element& element) {
    Pack pack;
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) pack.values[k] = element(k);
    return pack;
  }
  TENURE_INLINE static Pack all(Real value) {
    return of([value](int) { return value; });
  }

  TENURE_INLINE Real operator[](int k) const { return values[k]; }

  [[nodiscard]] TENURE_INLINE Real sum() const {
    Real total = values[0];
    TENURE_UNROLL
    for (int k = 1; k < N; ++k) total += values[k];
    return total;
  }
  [[nodiscard]] TENURE_INLINE Real max(Real least) const {
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) least = larger(least, values[k]);
    return least;
  }
};

/// The *phase* of a pointer: how many elements it lies past a 16-byte boundary.
template <class T>
TENURE_INLINE int phase_of(const T* data) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(data) % kVectorBytes / sizeof(T));
}

#ifdef __CUDA_ARCH__

template <class T>
__device__ __forceinline__ Wide<T> widen(T value) {
  if constexpr (std::is_same_v<T, Half>) return __half2float(__ushort_as_half(value.bits));
  return value;
}

/// Rounds two floats with one instruction. `low` gives the lower half of the result.
template <class T>
__device__ __forceinline__ unsigned narrow_pair(float low, float high) {
  if constexpr (std::is_same_v<T, Half>) return same_bits<unsigned>(__floats2half2_rn(low, high));
  return same_bits<unsigned>(__floats2bfloat162_rn(low, high));
}

template <class T>
__device__ __forceinline__ T narrow(Wide<T> value) {
  if constexpr (sizeof(T) == 2) {
    return same_bits<T>(static_cast<std::uint16_t>(narrow_pair<T>(value, 0)));
  } else {
    return value;
  }
}

template <int N, class T>
__device__ __forceinline__ Pack<Wide<T>, N> load_vectors(const T* data) {
  constexpr int kVectors = N / kPackSize<T>;
  uint4 vectors[kVectors];
  TENURE_UNROLL
  for (int v = 0; v < kVectors; ++v) vectors[v] = reinterpret_cast<const uint4*>(data)[v];
  Pack<Wide<T>, N> pack;
  if constexpr (sizeof(T) == 2) {
    unsigned pairs[N / 2];
    std::memcpy(pairs, vectors, sizeof(pairs));
    TENURE_UNROLL
    for (int k = 0; k < N / 2; ++k) {
      const float2 pair = std::is_same_v<T, Half> ? __half22float2(same_bits<__half2>(pairs[k]))
                                                  : float2{__uint_as_float(pairs[k] << 16),
                                                           __uint_as_float(pairs[k] & 0xFFFF'0000)};
      pack.values[2 * k] = pair.x;
      pack.values[(2 * k) + 1] = pair.y;
    }
  } else {
    std::memcpy(pack.values, vectors, sizeof(pack));
  }
  return pack;
}

template <int N, class T>
__device__ __forceinline__ void store_vectors(T* data, const Pack<Wide<T>, N>& pack) {
  constexpr int kVectors = N / kPackSize<T>;
  uint4 vectors[kVectors];
  if constexpr (sizeof(T) == 2) {
    unsigned pairs[N / 2];
    TENURE_UNROLL
    for (int k = 0; k < N / 2; ++k) pairs[k] = narrow_pair<T>(pack[2 * k], pack[(2 * k) + 1]);
    std::memcpy(vectors, pairs, sizeof(pairs));
  } else {
    std::memcpy(vectors, pack.values, sizeof(pack));
  }
  TENURE_UNROLL
  for (int v = 0; v < kVectors; ++v) reinterpret_cast<uint4*>(data)[v] = vectors[v];
}

#else

template <class T>
TENURE_INLINE Wide<T> widen(T value) {
  return value;
}
template <class T>
TENURE_INLINE T narrow(Wide<T> value) {
  return static_cast<T>(value);
}

#endif

/// A strided 1-D view, which is loaded and stored in packs.
template <class T>
struct Strip {
  using Element = std::remove_const_t<T>;
  using Real = Wide<Element>;

  T* data = nullptr;
  std::int64_t step = 1;
  /// Allows vectorized access: the step is 1, and packs of whole vectors are 16-byte aligned.
  bool is_packed = false;

  TENURE_INLINE explicit operator bool() const { return data != nullptr; }

  /// The strip that starts at an element of this one.
  [[nodiscard]] TENURE_INLINE Strip from(std::int64_t first) const {
    return {data == nullptr ? nullptr : data + (first * step), step};
  }
  /// This strip, with `is_packed` set if it is contiguous and its element `head` is aligned.
  [[nodiscard]] TENURE_INLINE Strip packed_at(int head) const {
    return {data, step, step == 1 && (phase_of(data) + head) % kPackSize<T> == 0};
  }

  TENURE_INLINE Real operator[](std::int64_t index) const { return widen(data[index * step]); }
  TENURE_INLINE void set(std::int64_t index, Real value) const {
    data[index * step] = narrow<Element>(value);
  }

  template <int N>
  [[nodiscard]] TENURE_INLINE Pack<Real, N> load(std::int64_t first) const {
#ifdef __CUDA_ARCH__
    if constexpr (N % kPackSize<T> == 0) {
      if (is_packed) return load_vectors<N>(data + first);
    }
#endif
    return Pack<Real, N>::of([&](int k) { return (*this)[first + k]; });
  }

  template <int N>
  TENURE_INLINE void store(std::int64_t first, const Pack<Real, N>& pack) const {
#ifdef __CUDA_ARCH__
    if constexpr (N % kPackSize<T> == 0) {
      if (is_packed) return store_vectors<N>(data + first, pack);
    }
#endif
    TENURE_UNROLL
    for (int k = 0; k < N; ++k) set(first + k, pack[k]);
  }
};

/// How a *team* of `lanes` threads splits `count` elements: a scalar head of `head` elements, then
/// packs of `N`, then a scalar tail. With `kInPairs`, a thread works on two packs at once, which
/// hides latency where occupancy is low.
template <int N, bool kInPairs = false>
struct Split {
  int count;
  int head = 0;
  int lane = 0;
  int lanes = 1;

  /// Calls `visit(Width, first)` for this lane's packs, and then for its single elements.
  template <class Visit>
  TENURE_INLINE void for_each(const Visit& visit) const {
    const int in_packs = (count - head) & -N;
    const int stride = lanes * N;
    int first = head + (lane * N);
    if constexpr (kInPairs) {
      TENURE_NO_UNROLL
      for (; first + stride < head + in_packs; first += 2 * stride) {
        visit(Width<N>(), first);
        visit(Width<N>(), first + stride);
      }
    }
    TENURE_NO_UNROLL
    for (; first < head + in_packs; first += stride) visit(Width<N>(), first);
    TENURE_NO_UNROLL
    for (int single = lane; single < count - in_packs; single += lanes) {
      visit(Width<1>(), single < head ? single : single + in_packs);
    }
  }
};

/// One thread's loop over `count` elements, in packs of `N` and then of N/2, N/4 and so on. It
/// makes more code than a `Split`, but is faster where there are few packs.
template <int N>
struct Halving {
  static constexpr int head = 0;
  static constexpr int lane = 0;

  int count;

  template <class Visit>
  TENURE_INLINE void for_each(const Visit& visit) const {
    TENURE_NO_UNROLL
    for (int first = 0; first + N <= count; first += N) visit(Width<N>(), first);
    visit_rest<N / 2>(visit);
  }

 private:
  template <int kWidth, class Visit>
  TENURE_INLINE void visit_rest(const Visit& visit) const {
    if ((count & kWidth) != 0) visit(Width<kWidth>(), count & (-2 * kWidth));
    if constexpr (kWidth > 1) visit_rest<kWidth / 2>(visit);
  }
};

/// The split with aligned packs, for data that starts `phase` elements past a 16-byte boundary.
template <class T>
TENURE_INLINE Split<kPackSize<T>> split_at(int phase, int count, int lane = 0, int lanes = 1) {
  const int head = -phase & (kPackSize<T> - 1);
  return {count, head < count ? head : count, lane, lanes};
}

}  // namespace tenure::detail
