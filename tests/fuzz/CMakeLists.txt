# The libFuzzer programs. They are a project of their own, since they need clang and only the host
# code that reads and writes files. scripts/fuzz.sh builds and runs them.
cmake_minimum_required(VERSION 3.25)
project(tenure_fuzz LANGUAGES CXX)
find_package(fmt 9 CONFIG REQUIRED)
find_package(Microsoft.GSL CONFIG REQUIRED)
find_package(nlohmann_json 3.10 CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/io/src/*.cpp ${root}/nn/src/model/*.cpp)
add_library(readers STATIC ${sources} ${root}/nn/src/data/shuffle.cpp ${root}/tensor/src/shape.cpp
                           harness.cpp)
set_target_properties(readers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_features(readers PUBLIC cxx_std_20)
target_compile_definitions(readers PUBLIC TENURE_HAS_CUDA=0)
target_include_directories(readers PUBLIC ${root} ${root}/io/src PRIVATE ${root}/nn/src)
foreach(module memory tensor loss nn io)
  target_include_directories(readers PUBLIC ${root}/${module}/include ${root}/${module}/internal)
endforeach()
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(readers PUBLIC ${sanitizers} -g1)
target_link_options(readers PUBLIC ${sanitizers})
target_link_libraries(readers PUBLIC fmt::fmt-header-only Microsoft.GSL::GSL
                                     nlohmann_json::nlohmann_json ZLIB::ZLIB)

foreach(format entity safetensors idx npy table)
  add_executable(${format} ${format}.cpp)
  target_link_libraries(${format} PRIVATE readers)
endforeach()

list(APPEND CMAKE_MODULE_PATH ${root}/cmake)
find_package(TenureCsv REQUIRED)
find_package(TenureUtf8proc REQUIRED)
file(GLOB_RECURSE table_sources CONFIGURE_DEPENDS ${root}/table/src/*.cpp)
target_sources(table PRIVATE ${table_sources})
target_include_directories(table PRIVATE ${root}/table/include ${root}/table/internal ${root}/table/src)
target_link_libraries(table PRIVATE tenure::Csv tenure::Utf8proc)
set_target_properties(table PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
