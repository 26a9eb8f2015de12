find_package(OpenMP REQUIRED COMPONENTS CXX)

tenure_add_module(nn USES loss
  SOURCES
    src/data/dataset.cpp src/data/prefetcher.cpp src/data/shuffle.cpp
    src/fused/fused_plan.cpp src/fused/narrow_layout.cpp
    src/layers/recorder.cpp
    src/model/activation.cpp src/model/checkpoint.cpp src/model/fold.cpp
    src/model/layer_fields.cpp src/model/layers.cpp src/model/model.cpp src/model/parameter.cpp
    src/model/shape_inference.cpp src/model/train_mode.cpp
    src/objectives/objective.cpp
    src/optimizers/optimizer.cpp src/optimizers/updater.cpp
    src/ranks/agreement.cpp
    src/runtime/device_model.cpp src/runtime/device_weights.cpp src/runtime/plan.cpp
    src/runtime/program.cpp src/runtime/session.cpp src/runtime/session_state.cpp
    src/runtime/session_training.cpp src/runtime/weights_layout.cpp
  CUDA_SOURCES
    src/fused/fused_gpu_cuda.cpp src/fused/narrow_cuda.cu src/fused/small_cuda.cu
    src/runtime/kernels_cuda.cu)
target_link_libraries(tenure_nn PRIVATE OpenMP::OpenMP_CXX)
