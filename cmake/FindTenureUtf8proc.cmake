# Makes the target tenure::Utf8proc, for libutf8proc.
find_library(TENURE_utf8proc_LIBRARY utf8proc)
find_path(TENURE_utf8proc_INCLUDE_DIR utf8proc.h)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(TenureUtf8proc
  REQUIRED_VARS TENURE_utf8proc_LIBRARY TENURE_utf8proc_INCLUDE_DIR)
if(TenureUtf8proc_FOUND AND NOT TARGET tenure::Utf8proc)
  add_library(tenure::Utf8proc UNKNOWN IMPORTED)
  set_target_properties(tenure::Utf8proc PROPERTIES IMPORTED_LOCATION ${TENURE_utf8proc_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${TENURE_utf8proc_INCLUDE_DIR})
endif()
