find_package(fmt 9 CONFIG REQUIRED)
find_package(Microsoft.GSL CONFIG REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

tenure_add_module(io USES nn
  SOURCES
    src/byte_stream.cpp src/file.cpp src/load_model.cpp src/system/file_${TENURE_SYSTEM}.cpp
    src/arrays/array_file.cpp src/arrays/data.cpp src/arrays/idx.cpp src/arrays/npy.cpp
    src/entity/entity_blobs.cpp src/entity/entity_load.cpp src/entity/entity_save.cpp
    src/header/json_header.cpp src/header/json_text.cpp src/header/layer_tree_read.cpp
    src/header/layer_tree_write.cpp
    src/safetensors/module_match.cpp src/safetensors/safetensors_format.cpp
    src/safetensors/safetensors_load.cpp src/safetensors/safetensors_save.cpp
    src/tiny_cuda_nn/encodings.cpp src/tiny_cuda_nn/import.cpp)
target_link_libraries(tenure_io
  PRIVATE ZLIB::ZLIB $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:Microsoft.GSL::GSL>
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
