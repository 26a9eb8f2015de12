find_package(OpenMP REQUIRED COMPONENTS CXX)

tenure_add_module(loss
  SOURCES src/cross_entropy.cpp src/elementwise.cpp src/loss_call.cpp src/workspace.cpp
  CUDA_SOURCES src/reduce_cuda.cu)
target_link_libraries(tenure_loss PUBLIC tenure::tensor PRIVATE OpenMP::OpenMP_CXX)
