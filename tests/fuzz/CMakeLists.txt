# The libFuzzer programs. They are a project of their own, since they need clang and only the host
# code that reads and writes files. scripts/fuzz.sh builds and runs them.
cmake_minimum_required(VERSION 3.25)
project(tenure_fuzz LANGUAGES CXX)
find_package(fmt 9 CONFIG REQUIRED)
find_package(Microsoft.GSL CONFIG REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
file(GLOB io CONFIGURE_DEPENDS ${root}/io/src/*.cpp)
set(nn activation checkpoint fold layers model model_shapes parameter train_mode)
list(TRANSFORM nn REPLACE ".+" "${root}/nn/src/\\0.cpp")
add_library(readers STATIC ${io} ${nn} ${root}/tensor/src/shape.cpp harness.cpp)
target_compile_features(readers PUBLIC cxx_std_20)
target_include_directories(readers PUBLIC ${root})
foreach(module memory tensor loss nn io)
  target_include_directories(readers PUBLIC ${root}/${module}/include)
endforeach()
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(readers PUBLIC ${sanitizers} -g1)
target_link_options(readers PUBLIC ${sanitizers})
target_link_libraries(readers PUBLIC fmt::fmt-header-only Microsoft.GSL::GSL
                                     nlohmann_json::nlohmann_json ZLIB::ZLIB)

foreach(format entity safetensors idx npy)
  add_executable(${format} ${format}.cpp)
  target_link_libraries(${format} PRIVATE readers)
endforeach()
