// A dense layer's three matrix products. Each is thin, as thin.hpp says, or else left to BLAS.
#pragma once

#include "runtime/program.hpp"

namespace tenure::detail {

/// A GPU's BLAS is fast only if all sizes are multiples of 8. So it takes in the padding of its
/// operands, which this makes zero.
struct ClearPaddingKernel {
  Matrix matrix;
  /// Of padding, below a matrix of parameters.
  std::int64_t more_rows = 0;

  TENURE_HOST_DEVICE auto operator()(std::int64_t row) const {
    return [own = matrix.row(row), first = matrix.columns](std::int64_t column) {
      own.set(first + column, 0);
    };
  }
  void run(const auto& loop) const {
    loop(Grid{matrix.rows, matrix.pitch - matrix.columns}, *this);
    const Matrix below{matrix.row(matrix.rows).data, 0, 0, matrix.pitch, matrix.type};
    loop(Grid{more_rows, matrix.pitch}, ClearPaddingKernel{below});
  }
};
TENURE_KERNEL(ClearPaddingKernel);

/// The products of one layer on one batch.
class DenseProducts {
 public:
  /// Both have the program's type of operands. `weights` is a parameter, with its padding.
  /// `is_followed` says that BLAS's forward product would need a pass over its results.
  DenseProducts(const Program& program, const Matrix& inputs, const Matrix& weights,
                bool is_followed);

  /// Whether the forward product is, and so begins a chain.
  [[nodiscard]] bool is_thin() const noexcept { return is_thin_; }

  /// False, with nothing added, if there is an epilogue that cannot be fused. A thin product must
  /// have none.
  bool add_forward(Program& program, const Matrix& result, Epilogue epilogue = Epilogue::none,
                   void* bias = nullptr) const;
  /// The rest take the gradient of the forward product. The first gives that of the inputs.
  void add_backward(Program& program, const Matrix& gradient, const Matrix& result) const;

  struct Gradients {
    /// Either may be absent.
    Matrix weights;
    Matrix bias;
    bool accumulates;
    StreamId stream_id;
  };
  void add_gradients(Program& program, const Matrix& gradient, const Gradients& to) const;

 private:
  void add_thin(Program& program, const Matrix& left, bool is_forward, const Matrix& result) const;
  /// Says whether that gave the bias's gradient too.
  bool add_blas_gradient(Program& program, const Matrix& gradient, const Gradients& to) const;
  /// Clears what BLAS takes as so many columns and rows.
  static void clear_padding(Program& program, const Matrix& matrix, Grid taken,
                            StreamId stream_id = StreamId::main);

  Matrix inputs_;
  Matrix weights_;
  bool is_thin_;
  /// The weights' sizes as BLAS is given them.
  Grid padded_;
};

}  // namespace tenure::detail
