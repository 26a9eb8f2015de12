# Adds table to TENURE_OPTIONAL_MODULES if it is wanted, and libcsv and ICU are found. They
# are required if TENURE_COMPONENTS names the module, or if the trainer is built. On Windows,
# where they are rare, the trainer is left out with them.
set(tenure_needs_table OFF)
if(table IN_LIST tenure_components OR (TENURE_BUILD_SAMPLES AND io IN_LIST TENURE_MODULES AND NOT WIN32))
  set(tenure_needs_table ON)
elseif(NOT all IN_LIST tenure_components)
  return()
endif()

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(TenureCsv QUIET)
find_package(ICU QUIET COMPONENTS data i18n uc)
if(TenureCsv_FOUND AND ICU_FOUND)
  list(APPEND TENURE_OPTIONAL_MODULES table)
elseif(tenure_needs_table)
  message(FATAL_ERROR "The table module and the trainer need libcsv and ICU "
                      "(libcsv-dev, libicu-dev), and at least one was not found")
else()
  message(STATUS "Tenure: the table module and the trainer are left out, as libcsv or ICU was not found")
endif()
