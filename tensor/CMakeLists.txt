find_package(OpenMP REQUIRED COMPONENTS CXX)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(TenureOpenBLAS REQUIRED)

tenure_add_module(tensor USES memory
  SOURCES
    src/blas_kernels.cpp
    src/dtype.cpp src/gemm_cpu.cpp src/index_check.cpp src/matmul.cpp src/operands.cpp
    src/operations.cpp src/shape.cpp src/view.cpp
  CUDA_SOURCES src/gemm_cuda.cpp src/kernels_cuda.cu)
target_link_libraries(tenure_tensor
  PRIVATE OpenMP::OpenMP_CXX tenure::OpenBLAS)
if(TENURE_HAS_CUDA)
  target_link_libraries(tenure_tensor PRIVATE CUDA::cublasLt)
endif()
