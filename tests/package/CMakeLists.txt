# A project that uses Tenure, which check.sh copies out of the checkout and builds by each route.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

function(snapshot result)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  set(${result} "${CMAKE_CXX_FLAGS}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_STANDARD}|${CMAKE_MODULE_PATH}|\
${CMAKE_EXE_LINKER_FLAGS}|${CMAKE_EXPORT_COMPILE_COMMANDS}|${CMAKE_CUDA_ARCHITECTURES}|\
${options}|${definitions}" PARENT_SCOPE)
endfunction()

snapshot(before)
if(TENURE_URL)
  include(FetchContent)
  set(TENURE_COMPONENTS memory)
  FetchContent_Declare(tenure GIT_REPOSITORY ${TENURE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tenure)
else()
  find_package(tenure REQUIRED COMPONENTS ${COMPONENT})
endif()
snapshot(after)

if(NOT before STREQUAL after)
  message(FATAL_ERROR "Tenure changed this project's settings from ${before} to ${after}")
endif()
if(TARGET tenure_testing OR (TARGET tenure::tensor AND COMPONENT STREQUAL "memory") OR
   (TARGET tenure::table AND NOT COMPONENT STREQUAL "table"))
  message(FATAL_ERROR "Tenure brought more than was asked for")
endif()

if(NOT SOURCE)
  set(SOURCE uses_${COMPONENT}.cpp)
elseif(SOURCE MATCHES "\\.cu$")
  enable_language(CUDA)
endif()
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE tenure::${COMPONENT})
