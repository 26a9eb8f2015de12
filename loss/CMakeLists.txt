find_package(OpenMP REQUIRED COMPONENTS CXX)

tenure_add_module(loss
  SOURCES src/cross_entropy.cpp src/cross_entropy_cpu.cpp src/cross_entropy_plan.cpp
          src/elementwise.cpp src/elementwise_cpu.cpp src/elementwise_job.cpp src/loss_call.cpp
          src/reductions.cpp src/workspace.cpp
  CUDA_SOURCES src/cross_entropy_cuda.cu src/cross_entropy_long_cuda.cu
               src/cross_entropy_short_cuda.cu src/elementwise_cuda.cu src/totals_cuda.cu)
target_link_libraries(tenure_loss PUBLIC tenure::tensor PRIVATE OpenMP::OpenMP_CXX)
