# The language level and warnings of everything that Tenure builds.
function(tenure_set_options target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CUDA_STANDARD 20
                        CXX_SCAN_FOR_MODULES OFF COMPILE_WARNING_AS_ERROR ${TENURE_WERROR})
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Options structs are meant to be initialised in part.
  set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  list(JOIN warnings "," host_warnings)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic;-Wconversion;-Wno-sign-conversion>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xcompiler=${host_warnings}>"
    # Kernels for every element type and architecture would add 12 MB to each program.
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;--compress-mode=size>")
  # A unity build joins the C++ files alone. Kernels gain little by it, and share many names.
  get_target_property(kernels ${target} SOURCES)
  list(FILTER kernels INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# tenure_add_module(NAME [USES module] SOURCES ... [CUDA_SOURCES ...] [NO_CUDA_SOURCES ...]) makes
# tenure::NAME from a folder with include/, src/ and perhaps internal/.
#
# It also makes tenure_NAME_internal, which is never installed. That has the headers in internal/,
# and those of the modules below. No module has another's src/ on its include path.
function(tenure_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "USES" "SOURCES;CUDA_SOURCES;NO_CUDA_SOURCES")
  set(target tenure_${name})
  add_library(${target} STATIC ${arg_SOURCES})
  add_library(tenure::${name} ALIAS ${target})
  # A shared library that links this exports what the public headers declare, and nothing else.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                        CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                       PRIVATE src)
  add_library(${target}_internal INTERFACE)
  target_include_directories(${target}_internal INTERFACE internal)
  target_compile_definitions(${target}_internal INTERFACE TENURE_HAS_CUDA=$<BOOL:${TENURE_HAS_CUDA}>)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${target}_internal>)
  if(arg_USES)
    target_link_libraries(${target} PUBLIC tenure::${arg_USES})
    target_link_libraries(${target}_internal INTERFACE tenure_${arg_USES}_internal)
  endif()
  # None of these changes a result. Without -fno-semantic-interposition, position-independent code
  # inlines little. Without the others, loops with a root or a choice stay scalar.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math;-fno-semantic-interposition>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=max-unswitch-insns=200>")
  if(TENURE_HAS_CUDA)
    target_sources(${target} PRIVATE ${arg_CUDA_SOURCES})
    target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  else()
    target_sources(${target} PRIVATE ${arg_NO_CUDA_SOURCES})
  endif()
  tenure_set_options(${target})
endfunction()

# Lets a target's C++ files include CCCL, which only nvcc finds by itself.
function(tenure_use_cccl target)
  find_path(TENURE_CCCL_DIR cuda/memory_resource HINTS ${CUDAToolkit_INCLUDE_DIRS}
            PATH_SUFFIXES cccl REQUIRED)
  target_include_directories(${target} SYSTEM PRIVATE ${TENURE_CCCL_DIR})
endfunction()

# For .cu files that need nvcc only to reach a GPU: without it, they are compiled as C++.
function(tenure_allow_without_cuda)
  if(NOT TENURE_HAS_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# Gives a target Tenure's options, and the place `path` in the build folder.
function(tenure_set_output target path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  tenure_set_options(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

# tenure_add_program(TARGET OUTPUT path SOURCES ...) builds a program at `path` in the build folder.
function(tenure_add_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES")
  add_executable(${target} ${arg_SOURCES})
  tenure_set_output(${target} ${arg_OUTPUT})
endfunction()

# The same for a library that Python loads: the OUTPUT folder/name gives folder/libname.so.
function(tenure_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES")
  add_library(${target} MODULE ${arg_SOURCES})
  tenure_set_output(${target} ${arg_OUTPUT})
  # It exports its own functions alone, so that its CUDA runtime never mixes with PyTorch's.
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
endfunction()
