# The installed package, and CPack's archive of it. Each module has its own file of targets, so that
# a consumer of some needs only their dependencies.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(tenure_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenure)

foreach(module IN LISTS TENURE_MODULES TENURE_OPTIONAL_MODULES)
  set_target_properties(tenure_${module} PROPERTIES EXPORT_NAME ${module})
  install(TARGETS tenure_${module} EXPORT tenure-${module} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT tenure-${module} NAMESPACE tenure:: DESTINATION ${tenure_package_dir})
  install(DIRECTORY ${module}/include/tenure TYPE INCLUDE)
endforeach()

configure_file(cmake/tenureConfig.cmake.in tenureConfig.cmake @ONLY)
write_basic_package_version_file(tenureConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tenureConfig.cmake ${PROJECT_BINARY_DIR}/tenureConfigVersion.cmake
              cmake/FindTenureCsv.cmake cmake/FindTenureNCCL.cmake cmake/FindTenureOpenBLAS.cmake
              cmake/TenureCudaStandard.cmake
        DESTINATION ${tenure_package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  if(TENURE_HAS_CUDA AND NOT CMAKE_CUDA_ARCHITECTURES STREQUAL tenure_every_gpu)
    set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackWarning.cmake)
    file(WRITE ${CPACK_PROJECT_CONFIG_FILE} "message(WARNING \"This package is for the GPUs "
         "${CMAKE_CUDA_ARCHITECTURES} alone. Configure with -DTENURE_EVERY_GPU=ON for all.\")\n")
  endif()
  include(CPack)
endif()
