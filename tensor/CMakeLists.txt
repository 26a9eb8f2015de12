find_package(OpenMP REQUIRED COMPONENTS CXX)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(TenureOpenBLAS REQUIRED)

tenure_add_module(tensor USES memory
  SOURCES
    src/blas_buffers.cpp
    src/dtype.cpp src/gemm_cpu.cpp src/index_check.cpp src/matmul.cpp src/operands.cpp
    src/operations.cpp src/shape.cpp src/subnormals.cpp src/view.cpp
  CUDA_SOURCES src/gemm_cuda.cpp src/kernels_cuda.cu)
target_link_libraries(tenure_tensor
  PRIVATE OpenMP::OpenMP_CXX tenure::OpenBLAS)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES tenure::OpenBLAS)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("extern \"C\" void* blas_memory_alloc(int); int main() { blas_memory_alloc(0); }"
                            TENURE_RESERVES_BLAS_BUFFERS)
endif()
target_compile_definitions(tenure_tensor
  PRIVATE TENURE_RESERVES_BLAS_BUFFERS=$<BOOL:${TENURE_RESERVES_BLAS_BUFFERS}>)

if(TENURE_HAS_CUDA) # cuBLASLt is loaded when first needed. Its major version is the toolkit's.
  if(WIN32)
    set(file cublasLt64_${CUDAToolkit_VERSION_MAJOR}.dll)
    set(folder ${CUDAToolkit_BIN_DIR})
  else()
    set(file libcublasLt.so.${CUDAToolkit_VERSION_MAJOR})
    set(folder ${CUDAToolkit_LIBRARY_DIR})
    if(CUDA_cublasLt_LIBRARY) # The HPC SDK keeps it apart.
      cmake_path(GET CUDA_cublasLt_LIBRARY PARENT_PATH folder)
    endif()
  endif()
  target_include_directories(tenure_tensor SYSTEM PRIVATE
    $<TARGET_PROPERTY:CUDA::cublasLt,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(tenure_tensor
    PRIVATE TENURE_CUBLASLT_FILE="${file}" TENURE_CUBLASLT_FOLDER="${folder}")
endif()
