// The validated arguments of an element-wise loss, for both back ends. An absent operand has null
// data.
#pragma once

#include <cstdint>
#include <optional>

#include <tenure/internal/strided_rows.hpp>

#include "loss_call.hpp"
#include "reduce/totals.hpp"

namespace tenure::detail {

enum class FormulaKind : std::uint8_t { squared_error, huber, binary_cross_entropy, identity };

struct ElementwiseJob {
  FormulaKind formula;
  DType prediction_type;
  DType target_type;  ///< `prediction_type` if there are no targets.
  /// One row, if every operand is contiguous.
  Grid grid;

  StridedRows predictions;
  StridedRows targets;
  /// Huber's delta or BCE's positive weight: the product of a scalar and a per-column vector.
  double parameter = 1;
  StridedRows parameters;
  CommonUpstream common_upstream;
  StridedRows upstream;

  StridedRows gradient;
  StridedRows losses;
  Totals totals;
};

struct ElementwiseLoss {
  FormulaKind formula;
  Reduction reduction;
  double parameter = 1;
  /// One weight for each index of the last axis.
  const TensorIn* positive_weights = nullptr;
};

/// Checks a request and queues its job. The result is empty for the backward form.
std::optional<Loss> run_elementwise(const LossRequest& request, const ElementwiseLoss& loss);

void run_on_cpu(const ElementwiseJob& job);
void run_on_cuda(const ElementwiseJob& job, const Stream& stream);

}  // namespace tenure::detail
