// The element-wise kernels, for both back ends. kernel.hpp says what a kernel is.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include <tenure/internal/bad_index.hpp>
#include <tenure/internal/random.hpp>
#include <tenure/internal/strided_rows.hpp>
#include <tenure/internal/visit_dtype.hpp>
#include <tenure/tensor/operations.hpp>

namespace tenure::detail {

template <class To, class From>
TENURE_HOST_DEVICE To convert(From from) {
  const Wide<From> value = from;
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (FloatElement<To>) {
    return To(static_cast<Wide<To>>(value));
  } else {
    // A type that holds every value of `From` exactly.
    using Exact = std::conditional_t<FloatElement<From>, double, std::int64_t>;
    constexpr To kLowest = std::numeric_limits<To>::lowest();
    constexpr To kHighest = std::numeric_limits<To>::max();
    const auto exact = static_cast<Exact>(value);
    if (exact <= static_cast<Exact>(kLowest)) return kLowest;
    if (exact >= static_cast<Exact>(kHighest)) return kHighest;
    if constexpr (FloatElement<From>) {
      if (std::isnan(exact)) return 0;
    }
    return static_cast<To>(exact);
  }
}

/// `out = formula(position, in...)` for each cell, where `position` counts in row-major order.
template <class Formula, class Out, class... In>
struct Map {
  Formula formula;
  std::int64_t columns;
  StridedRows out;
  StridedRows in[sizeof...(In) + 1];  // One spare, as an array cannot be empty.

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return cells(row, std::index_sequence_for<In...>());
  }

  template <std::size_t... I>
  [[nodiscard]] TENURE_HOST_DEVICE auto cells(std::int64_t row,
                                              std::index_sequence<I...> /*inputs*/) const {
    return bind(formula, row * columns, out.row<Out>(row), in[I].template row<const In>(row)...);
  }

  TENURE_HOST_DEVICE static auto bind(Formula compute, std::int64_t start, Row<Out> to,
                                      Row<const In>... from) {
    return [=](std::int64_t column) {
      to[column] = convert<Out>(compute(start + column, from[column]...));
    };
  }
};

struct FillKernel {
  Grid grid;
  DType type;
  StridedRows out;
  std::byte value[sizeof(double)];

  template <class T>
  struct Constant {
    T value;
    TENURE_HOST_DEVICE T operator()(std::int64_t /*position*/) const { return value; }
  };

  void run(const auto& loop) const {
    visit_dtype(type, [&]<class T>(T element) {
      std::memcpy(&element, value, sizeof(T));
      loop(grid, Map<Constant<T>, T>{{element}, grid.columns, out, {}});
    });
  }
};

/// `offset + spread * draw`, where a draw is uniform in [0, 1) or standard normal.
struct RandomKernel {
  Grid grid;
  DType type;
  StridedRows out;
  bool is_normal;
  double offset;
  double spread;
  std::uint64_t seed;

  template <class Real>
  struct Draw {
    bool is_normal;
    Real offset;
    Real spread;
    std::uint64_t seed;

    TENURE_HOST_DEVICE Real operator()(std::int64_t position) const {
      Real draw = random_unit<Real>(seed, 2 * position);
      if (is_normal) {  // The Box-Muller transform
        const Real angle =
            2 * std::numbers::pi_v<Real> * random_unit<Real>(seed, (2 * position) + 1);
        draw = std::sqrt(-2 * std::log(1 - draw)) * std::cos(angle);
      }
      return std::fma(spread, draw, offset);  // An explicit FMA rounds alike on both back ends.
    }
  };

  void run(const auto& loop) const {
    visit_float(type, [&]<class T>(T /*zero*/) {
      const Draw<Wide<T>> draw{is_normal, static_cast<Wide<T>>(offset),
                               static_cast<Wide<T>>(spread), seed};
      loop(grid, Map<Draw<Wide<T>>, T>{draw, grid.columns, out, {}});
    });
  }
};

struct CastKernel {
  Grid grid;
  DType in_type;
  DType out_type;
  StridedRows in;
  StridedRows out;

  struct Identity {
    template <class T>
    TENURE_HOST_DEVICE T operator()(std::int64_t /*position*/, T value) const {
      return value;
    }
  };

  void run(const auto& loop) const {
    visit_dtype(in_type, [&]<class In>(In /*zero*/) {
      visit_dtype(out_type, [&]<class Out>(Out /*zero*/) {
        loop(grid, Map<Identity, Out, In>{{}, grid.columns, out, {in}});
      });
    });
  }
};

struct ArithmeticKernel {
  Grid grid;
  DType type;
  Arithmetic arithmetic;
  StridedRows a;
  StridedRows b;
  StridedRows out;

  struct Combine {
    Arithmetic arithmetic;

    template <class T>
    TENURE_HOST_DEVICE Wide<T> operator()(std::int64_t /*position*/, T left, T right) const {
      // Unsigned integers wrap, where signed overflow is undefined.
      using Work = std::conditional_t<FloatElement<T>, Wide<T>, std::uint64_t>;
      const auto x = static_cast<Work>(left);
      const auto y = static_cast<Work>(right);
      if (arithmetic == Arithmetic::multiply) return static_cast<Wide<T>>(x * y);
      return static_cast<Wide<T>>(arithmetic == Arithmetic::add ? x + y : x - y);
    }
  };

  void run(const auto& loop) const {
    visit_dtype(type, [&]<class T>(T /*zero*/) {
      loop(grid, Map<Combine, T, T, T>{{arithmetic}, grid.columns, out, {a, b}});
    });
  }
};

struct ScaleKernel {
  Grid grid;
  DType type;
  double factor;
  StridedRows in;
  StridedRows out;

  template <class Real>
  struct Times {
    Real factor;
    TENURE_HOST_DEVICE Real operator()(std::int64_t /*position*/, Real value) const {
      return factor * value;
    }
  };

  void run(const auto& loop) const {
    visit_float(type, [&]<class T>(T /*zero*/) {
      const Times<Wide<T>> times{static_cast<Wide<T>>(factor)};
      loop(grid, Map<Times<Wide<T>>, T, T>{times, grid.columns, out, {in}});
    });
  }
};

/// An *entry* is what one index selects: one or more rows of the grid.
struct GatherKernel {
  struct Layout {
    std::int64_t rows_per_entry;
    std::int64_t source_entries;
    StridedRows source;
    Indices indices;
    StridedRows out;
    BadIndex* flag;
  };

  Grid grid;
  DType type;
  Layout layout;

  template <class T>
  struct Cells : Layout {
    TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
      const std::int64_t entry = row / rows_per_entry;
      const std::int64_t index = indices[entry];
      const bool valid = check_index(index, source_entries, entry, flag);
      const auto from = valid
                            ? source.row<const T>((index * rows_per_entry) + (row % rows_per_entry))
                            : Row<const T>{};
      const auto to = out.row<T>(row);
      return [=](std::int64_t column) { to[column] = valid ? from[column] : T{}; };
    }
  };

  void run(const auto& loop) const {
    visit_dtype(type, [&]<class T>(T /*zero*/) { loop(grid, Cells<T>{layout}); });
  }
};

}  // namespace tenure::detail
