// Sums down the columns of a grid, in double and in an order that the shape alone fixes.
//
// A *job* has `terms(column)(row)`, which gives a cell's `Sums`, and `finish(column, sums)`.
#pragma once

#include <cstdint>

#include <tenure/internal/round_up.hpp>
#include <tenure/internal/strided_rows.hpp>

namespace tenure::detail {

struct Sums {
  double first = 0;
  double second = 0;

  TENURE_HOST_DEVICE void operator+=(const Sums& other) {
    first += other.first;
    second += other.second;
  }
};

/// Each thread adds up a chunk of a column, which leaves a shorter grid for the next launch.
template <class Job>
struct ColumnSumsKernel {
  static constexpr std::int64_t kChunk = 32;

  Job job;
  Grid grid;
  /// `partial_count(grid)` of them.
  Sums* partials;

  static std::int64_t partial_count(Grid grid) {
    std::int64_t rows = divide_up(grid.rows, kChunk);
    std::int64_t count = rows;
    while (rows > kChunk) count += rows = divide_up(rows, kChunk);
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
  TENURE_HOST_DEVICE static Sums sum_chunk(const Terms& term, std::int64_t chunk,
                                           std::int64_t rows) {
    Sums sums;
    const auto add = [&](std::int64_t index) { sums += term((chunk * kChunk) + index); };
    const std::int64_t left = rows - (chunk * kChunk);
    if (left >= kChunk) {  // A fixed count lets a GPU have many loads under way.
      for (std::int64_t index = 0; index < kChunk; ++index) add(index);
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

    TENURE_HOST_DEVICE auto operator()(std::int64_t chunk) const {
      return [this, chunk](std::int64_t column) {
        to.data[(chunk * to.grid.columns) + column] = sum_chunk(source.terms(column), chunk, rows);
      };
    }
  };

  struct Finish {
    Job job;
    Partials from;

    TENURE_HOST_DEVICE auto operator()(std::int64_t /*row*/) const {
      return [this](std::int64_t column) {
        job.finish(column, sum_chunk(from.terms(column), 0, from.grid.rows));
      };
    }
  };

  void run(const auto& loop) const {
    Partials last{partials, {divide_up(grid.rows, kChunk), grid.columns}};
    loop(Grid{last.grid.rows, grid.columns, kChunk}, Shorten<Job>{job, grid.rows, last});
    while (last.grid.rows > kChunk) {
      const Partials next{last.data + (last.grid.rows * grid.columns),
                          {divide_up(last.grid.rows, kChunk), grid.columns}};
      loop(next.grid, Shorten<Partials>{last, last.grid.rows, next});
      last = next;
    }
    loop(Grid{1, grid.columns}, Finish{job, last});
  }
};

}  // namespace tenure::detail
