find_package(OpenMP REQUIRED COMPONENTS CXX)

tenure_add_module(loss USES tensor
  SOURCES
    src/loss_call.cpp src/workspace.cpp
    src/cross_entropy/cross_entropy.cpp src/cross_entropy/plan.cpp src/cross_entropy/rows_cpu.cpp
    src/elementwise/elementwise.cpp src/elementwise/elementwise_cpu.cpp
    src/elementwise/elementwise_job.cpp
    src/linear/job.cpp src/linear/linear_cross_entropy.cpp src/linear/sweeps.cpp src/linear/tiling.cpp
    src/reduce/reductions.cpp
  CUDA_SOURCES
    src/cross_entropy/launch_cuda.cu src/cross_entropy/long_rows_cuda.cu
    src/cross_entropy/short_rows_cuda.cu
    src/elementwise/elementwise_cuda.cu
    src/linear/kernels_cuda.cu
    src/reduce/totals_cuda.cu)
target_link_libraries(tenure_loss PRIVATE OpenMP::OpenMP_CXX)
