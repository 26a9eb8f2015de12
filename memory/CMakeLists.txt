find_package(Microsoft.GSL CONFIG REQUIRED)
find_package(Threads REQUIRED)

tenure_add_module(memory
  SOURCES
    src/allocation.cpp src/backend_cpu.cpp src/copy.cpp src/device.cpp src/free_blocks.cpp
    src/graph.cpp src/pool.cpp src/pool_state.cpp src/region.cpp src/restrictions.cpp
    src/stream.cpp src/stream_state.cpp
  CUDA_SOURCES src/backend_cuda.cpp src/fill_cuda.cu src/queue_cuda.cpp
  NO_CUDA_SOURCES src/backend_no_cuda.cpp)
target_link_libraries(tenure_memory PRIVATE Microsoft.GSL::GSL Threads::Threads)
