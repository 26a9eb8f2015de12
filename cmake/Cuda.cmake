# Sets TENURE_HAS_CUDA and, if that is true, enables the language and chooses the architectures.
set(TENURE_HAS_CUDA OFF)
if(NOT TENURE_CUDA)
  message(STATUS "Tenure: building for the CPU alone, because TENURE_CUDA is OFF")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  unset(CMAKE_CUDA_COMPILER CACHE) # Look again: nvcc may have been installed since.
endif()
include(CheckLanguage)
check_language(CUDA)

# Whoever has a toolkit means to use it, so these are warnings.
set(tenure_silencer "-DTENURE_CUDA=OFF asks for that, and ends this warning.")
if(NOT CMAKE_CUDA_COMPILER)
  find_program(tenure_nvcc nvcc NO_CACHE)
  if(tenure_nvcc OR DEFINED ENV{CUDACXX})
    message(WARNING "Tenure: nvcc is there but cannot compile, perhaps as the C++ compiler is too new "
                    "for it, so THIS BUILD WILL NOT USE A GPU. ${tenure_silencer}")
  else()
    message(STATUS "Tenure: building for the CPU alone, because no nvcc was found")
  endif()
  return()
endif()
execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE tenure_nvcc_banner)
if(tenure_nvcc_banner MATCHES "release ([0-9]+\\.[0-9]+)" AND CMAKE_MATCH_1 VERSION_LESS 12.4)
  message(WARNING "Tenure needs CUDA 12.4 or later, and ${CMAKE_CUDA_COMPILER} is ${CMAKE_MATCH_1}, "
                  "so THIS BUILD WILL NOT USE A GPU. ${tenure_silencer}")
  return()
endif()

set(tenure_chooses_architectures OFF)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(tenure_chooses_architectures ON)
  set(CMAKE_CUDA_ARCHITECTURES 75) # Or enable_language would put nvcc's default in the cache.
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(TENURE_HAS_CUDA ON)

include(${CMAKE_CURRENT_LIST_DIR}/GpuArchitectures.cmake)
if(TENURE_EVERY_GPU)
  tenure_every_architecture(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_COMPILER_VERSION})
else()
  if(tenure_chooses_architectures)
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
  tenure_resolve_architectures(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_COMPILER_VERSION}
                               "${CMAKE_CUDA_ARCHITECTURES}" "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
endif()
tenure_every_architecture(tenure_every_gpu ${CMAKE_CUDA_COMPILER_VERSION})
message(STATUS "Tenure: building for the CPU and CUDA ${CMAKE_CUDA_COMPILER_VERSION} "
               "(${CMAKE_CUDA_ARCHITECTURES})")

# Shared modules must have one runtime between them, as it holds each thread's last error.
if(BUILD_SHARED_LIBS)
  set(TENURE_CUDART CUDA::cudart)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
else()
  set(TENURE_CUDART CUDA::cudart_static)
endif()
