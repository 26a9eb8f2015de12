// cuBLASLt's functions. The library takes 200 MB, so it is loaded by the first GEMM on a GPU.
#pragma once

#include <cublasLt.h>

#include <tenure/internal/shared_library.hpp>

namespace tenure::detail {

struct CublasLt {
  SharedLibrary library{"matmul", TENURE_CUBLASLT_FILE, TENURE_CUBLASLT_FOLDER};

  TENURE_LIBRARY_FUNCTION(create, cublasLtCreate);
  TENURE_LIBRARY_FUNCTION(status_name, cublasLtGetStatusName);
  TENURE_LIBRARY_FUNCTION(heuristic, cublasLtMatmulAlgoGetHeuristic);
  TENURE_LIBRARY_FUNCTION(algorithm_attribute, cublasLtMatmulAlgoConfigGetAttribute);
  TENURE_LIBRARY_FUNCTION(check_algorithm, cublasLtMatmulAlgoCheck);
  TENURE_LIBRARY_FUNCTION(matmul, cublasLtMatmul);
  TENURE_LIBRARY_FUNCTION(set_operation, cublasLtMatmulDescSetAttribute);
  TENURE_LIBRARY_FUNCTION(set_preference, cublasLtMatmulPreferenceSetAttribute);
  // What the header's inline functions, such as cublasLtMatmulDescInit, call.
  TENURE_LIBRARY_FUNCTION(init_operation, cublasLtMatmulDescInit_internal);
  TENURE_LIBRARY_FUNCTION(init_layout, cublasLtMatrixLayoutInit_internal);
  TENURE_LIBRARY_FUNCTION(init_preference, cublasLtMatmulPreferenceInit_internal);
};

inline const CublasLt& cublas_lt() {
  static const auto* const functions = new CublasLt;  // Static objects may multiply during exit.
  return *functions;
}

}  // namespace tenure::detail
