# The ending of the files that call the operating system.
if(WIN32)
  set(TENURE_SYSTEM windows)
else()
  set(TENURE_SYSTEM posix)
endif()

# The language level and warnings of everything that Tenure builds.
function(tenure_set_options target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CUDA_STANDARD 20
                        CXX_SCAN_FOR_MODULES OFF COMPILE_WARNING_AS_ERROR ${TENURE_WERROR})
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(MSVC)
    # Unknown attributes are hints for GCC, and exported classes hold the standard library's.
    set(host /utf-8 /permissive- /Zc:preprocessor /bigobj /W3 /wd4251 /wd4275 /wd5030)
    set(cxx ${host})
  else()
    # Options structs are meant to be initialised in part.
    set(host -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
    set(cxx ${host} -Wpedantic -Wconversion -Wno-sign-conversion)
  endif()
  if(MINGW)
    list(APPEND cxx -Wa,-mbig-obj)
  endif()
  if(WIN32)
    target_compile_definitions(${target} PRIVATE NOMINMAX=1 WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
  endif()
  list(JOIN host "," host)
  # Kernels for every element type and architecture would add 12 MB to each program.
  set(cuda --expt-relaxed-constexpr -Xcompiler=${host} -Xfatbin=-compress-all)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13.0) # Drivers before 12.4 cannot read this.
    list(APPEND cuda --compress-mode=size)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
  # A unity build joins the C++ files alone. Kernels gain little by it, and share many names.
  # <windows.h> would lend its macros to the files after it.
  get_target_property(apart ${target} SOURCES)
  list(FILTER apart INCLUDE REGEX "\\.cu$|_windows\\.cpp$")
  set_source_files_properties(${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# tenure_add_module(NAME [USES module] SOURCES ... [CUDA_SOURCES ...] [NO_CUDA_SOURCES ...]) makes
# tenure::NAME from a folder with include/, src/ and perhaps internal/.
#
# It also makes tenure_NAME_internal, which is never installed. That has the headers in internal/,
# and those of the modules below. No module has another's src/ on its include path.
function(tenure_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "USES" "SOURCES;CUDA_SOURCES;NO_CUDA_SOURCES")
  set(target tenure_${name})
  add_library(${target} ${arg_SOURCES})
  add_library(tenure::${name} ALIAS ${target})
  # This, or a shared library that links it, exports what TENURE_API marks and nothing else.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                        CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  if(BUILD_SHARED_LIBS)
    # Releases keep the API and not the ABI, so each has its own library names.
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} DEFINE_SYMBOL TENURE_BUILDING
                          INSTALL_RPATH_USE_LINK_PATH ON
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    # The link path leaves out a toolkit that lies inside the project, as a conda environment may.
    set_property(TARGET ${target} PROPERTY INSTALL_RPATH $ORIGIN ${CUDAToolkit_LIBRARY_DIR})
    target_compile_definitions(${target} PUBLIC TENURE_SHARED)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_link_options(${target} PRIVATE LINKER:--no-undefined)
    endif()
  endif()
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
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:-fno-math-errno;-fno-trapping-math;-fno-semantic-interposition>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=max-unswitch-insns=200>")
  if(TENURE_HAS_CUDA)
    target_sources(${target} PRIVATE ${arg_CUDA_SOURCES})
    target_link_libraries(${target} PRIVATE ${TENURE_CUDART})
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

# Gives a target the header that a program, built from `source`, writes to the path it is given.
function(tenure_add_written_header target header source)
  cmake_path(GET source STEM name)
  tenure_add_program(tenure_${name} OUTPUT written/${name} SOURCES ${source})
  target_link_libraries(tenure_${name} PRIVATE tenure::nn)
  set(folder ${PROJECT_BINARY_DIR}/written)
  add_custom_command(OUTPUT ${folder}/${header} COMMAND tenure_${name} ${folder}/${header}
                     DEPENDS tenure_${name} VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${header})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()

# As tenure_add_program, for a library that Python loads: the OUTPUT folder/name gives folder/libname.so.
function(tenure_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES")
  add_library(${target} MODULE ${arg_SOURCES})
  tenure_set_output(${target} ${arg_OUTPUT})
  # It exports its own functions alone, so that its CUDA runtime never mixes with PyTorch's.
  target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
endfunction()
