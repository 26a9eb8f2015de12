find_package(OpenMP REQUIRED COMPONENTS CXX)

# OpenBLAS's OpenMP build shares its threads with Tenure's own loops; other builds compete with them.
set(flavours openblas-openmp openblas-pthread openblas)
find_library(TENURE_OPENBLAS_LIBRARY openblas PATH_SUFFIXES ${flavours} REQUIRED)
find_path(TENURE_OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES ${flavours} REQUIRED)

tenure_add_module(tensor
  SOURCES
    src/dtype.cpp src/gemm_cpu.cpp src/index_check.cpp src/matmul.cpp src/operands.cpp
    src/operations.cpp src/shape.cpp src/view.cpp
  CUDA_SOURCES src/gemm_cuda.cpp src/kernels_cuda.cu)
target_include_directories(tenure_tensor SYSTEM PRIVATE ${TENURE_OPENBLAS_INCLUDE_DIR})
target_link_libraries(tenure_tensor
  PUBLIC tenure::memory
  PRIVATE OpenMP::OpenMP_CXX ${TENURE_OPENBLAS_LIBRARY})
if(TENURE_HAS_CUDA)
  target_link_libraries(tenure_tensor PRIVATE CUDA::cublasLt)
endif()
