find_package(OpenMP REQUIRED COMPONENTS CXX)

tenure_add_module(nn
  SOURCES
    src/activation.cpp src/dataset.cpp src/dense.cpp src/device_weights.cpp src/model.cpp
    src/objective.cpp src/parameter.cpp src/plan.cpp src/program.cpp src/session.cpp
    src/train_mode.cpp src/updater.cpp
  CUDA_SOURCES src/kernels_cuda.cu)
target_link_libraries(tenure_nn PUBLIC tenure::loss PRIVATE OpenMP::OpenMP_CXX)
