// Sums down the columns of a grid, in an order that the shape alone fixes.
//
// A *job* has `finish(column, sums)`, and one of these two:
// - `terms(column)(row)` gives a cell's `Sums`.
// - `sum_run(index, run)` gives the `Sums` of a chunk's columns over a `Run` of rows.
#pragma once

#include <cstdint>

#include <tenure/internal/real.hpp>
#include <tenure/internal/round_up.hpp>
#include <tenure/internal/strided_rows.hpp>

#include "matrix.hpp"

namespace tenure::detail {

struct alignas(16) Sums {
  double first = 0;
  double second = 0;

  TENURE_HOST_DEVICE void operator+=(const Sums& other) {
    first += other.first;
    second += other.second;
  }
};

/// So few rows that floats are exact enough for their sums. Most GPUs are slow with doubles.
struct Run {
  static constexpr int kRows = 32;

  std::int64_t first;
  int count;

  /// Calls `add(row, firsts, seconds)` for each row, to add its terms to two chunks of sums.
  template <class Add>
  [[nodiscard]] TENURE_INLINE ChunkOf<Sums> sum(const Add& add) const {
    Chunk firsts{};
    Chunk seconds{};
    constexpr int kAtOnce = 4;  // So that a GPU has several loads under way.
    int row = 0;
    TENURE_NO_UNROLL
    for (; row + kAtOnce <= count; row += kAtOnce) {
      TENURE_UNROLL
      for (int own = 0; own < kAtOnce; ++own) add(first + row + own, firsts, seconds);
    }
    TENURE_NO_UNROLL
    for (; row < count; ++row) add(first + row, firsts, seconds);
    ChunkOf<Sums> sums;
    TENURE_UNROLL
    for (int i = 0; i < Chunk::kSize; ++i) sums.at[i] = {firsts.at[i], seconds.at[i]};
    return sums;
  }
};

/// Each thread adds up a run of a column, which leaves a shorter grid for the next launch.
template <class Job>
struct ColumnSumsKernel {
  static constexpr std::int64_t kRun = Run::kRows;

  Job job;
  Grid grid;
  /// `partial_count(grid)` of them.
  Sums* partials;

  static std::int64_t partial_count(Grid grid) {
    std::int64_t rows = divide_up(grid.rows, kRun);
    std::int64_t count = rows;
    while (rows > kRun) count += rows = divide_up(rows, kRun);
    return count * grid.columns;
  }

  /// What an earlier launch left, as the terms of the next.
  struct Partials {
    Sums* data;
    Grid grid;

    [[nodiscard]] TENURE_HOST_DEVICE auto terms(std::int64_t column) const {
      return [top = data + column, pitch = grid.columns](std::int64_t row) {
        return top[row * pitch];
      };
    }
  };

  template <class Terms>
  TENURE_HOST_DEVICE static Sums sum_terms(const Terms& term, std::int64_t run, std::int64_t rows) {
    Sums sums;
    const auto add = [&](std::int64_t index) { sums += term((run * kRun) + index); };
    const std::int64_t left = rows - (run * kRun);
    if (left >= kRun) {  // A fixed count lets a GPU have many loads under way.
      for (std::int64_t index = 0; index < kRun; ++index) add(index);
    } else {
      for (std::int64_t index = 0; index < left; ++index) add(index);
    }
    return sums;
  }

  template <class Source>
  struct Shorten {
    Source source;
    std::int64_t rows;
    Partials to;

    TENURE_HOST_DEVICE auto operator()(std::int64_t run) const {
      return [this, run](std::int64_t column) {
        to.data[(run * to.grid.columns) + column] = sum_terms(source.terms(column), run, rows);
      };
    }
  };

  struct ShortenChunks {
    Job job;
    std::int64_t rows;
    Partials to;

    TENURE_HOST_DEVICE auto operator()(std::int64_t run) const {
      return [this, run, left = rows - (run * kRun)](std::int64_t index) {
        const ChunkOf<Sums> sums =
            job.sum_run(index, {run * kRun, static_cast<int>(left < kRun ? left : kRun)});
        TENURE_UNROLL
        for (int i = 0; i < Chunk::kSize; ++i) {
          const std::int64_t column = (index * Chunk::kSize) + i;
          if (column < to.grid.columns) to.data[(run * to.grid.columns) + column] = sums.at[i];
        }
      };
    }
  };

  struct Finish {
    Job job;
    Partials from;

    TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
      return [this](std::int64_t column) {
        job.finish(column, sum_terms(from.terms(column), 0, from.grid.rows));
      };
    }
  };

  void run(const auto& loop) const {
    Partials last{partials, {divide_up(grid.rows, kRun), grid.columns}};
    if constexpr (requires { job.sum_run(0, Run{}); }) {
      loop(Grid{last.grid.rows, divide_up(grid.columns, Chunk::kSize), kRun * Chunk::kSize},
           ShortenChunks{job, grid.rows, last});
    } else {
      loop(Grid{last.grid.rows, grid.columns, kRun}, Shorten<Job>{job, grid.rows, last});
    }
    while (last.grid.rows > kRun) {
      const Partials next{last.data + (last.grid.rows * grid.columns),
                          {divide_up(last.grid.rows, kRun), grid.columns}};
      loop(next.grid, Shorten<Partials>{last, last.grid.rows, next});
      last = next;
    }
    loop(Grid{1, grid.columns}, Finish{job, last});
  }
};

}  // namespace tenure::detail
