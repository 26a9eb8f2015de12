# Makes the target tenure::Csv, for libcsv.
find_library(TENURE_csv_LIBRARY csv)
find_path(TENURE_csv_INCLUDE_DIR csv.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(TenureCsv
  REQUIRED_VARS TENURE_csv_LIBRARY TENURE_csv_INCLUDE_DIR)
if(TenureCsv_FOUND AND NOT TARGET tenure::Csv)
  add_library(tenure::Csv UNKNOWN IMPORTED)
  set_target_properties(tenure::Csv PROPERTIES IMPORTED_LOCATION ${TENURE_csv_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${TENURE_csv_INCLUDE_DIR})
endif()
