# Makes the target tenure::OpenBLAS. Its OpenMP build comes first: that shares its threads with
# Tenure's own loops, where other builds compete with them.
set(tenure_openblas_flavours openblas-openmp openblas-pthread openblas)
find_library(TENURE_OPENBLAS_LIBRARY NAMES openblas scipy_openblas PATH_SUFFIXES ${tenure_openblas_flavours})
find_path(TENURE_OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES ${tenure_openblas_flavours})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(TenureOpenBLAS
  REQUIRED_VARS TENURE_OPENBLAS_LIBRARY TENURE_OPENBLAS_INCLUDE_DIR)
if(TenureOpenBLAS_FOUND AND NOT TARGET tenure::OpenBLAS)
  add_library(tenure::OpenBLAS UNKNOWN IMPORTED)
  set_target_properties(tenure::OpenBLAS PROPERTIES IMPORTED_LOCATION ${TENURE_OPENBLAS_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${TENURE_OPENBLAS_INCLUDE_DIR})
  if(TENURE_OPENBLAS_LIBRARY MATCHES "scipy_openblas[^/]*$") # SciPy's build prefixes every name.
    foreach(name cblas_dgemm cblas_sgemm openblas_get_parallel)
      set_property(TARGET tenure::OpenBLAS APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS ${name}=scipy_${name})
    endforeach()
  endif()
endif()
