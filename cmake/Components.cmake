# Sets TENURE_MODULES to those that TENURE_COMPONENTS names, and all that come before them.
set(tenure_all_modules memory tensor loss nn io)

string(REPLACE "," ";" tenure_components "${TENURE_COMPONENTS}")
# Two modules are optional: distributed, which uses nn, and table, which uses io. Distributed.cmake
# and Table.cmake look for what they need.
set(tenure_wants_distributed OFF)
if(all IN_LIST tenure_components OR distributed IN_LIST tenure_components)
  set(tenure_wants_distributed ON)
endif()
list(TRANSFORM tenure_components REPLACE "^(all|table)$" io OUTPUT_VARIABLE tenure_asked)
list(TRANSFORM tenure_asked REPLACE "^distributed$" nn)
set(tenure_module_count 1)
foreach(component IN LISTS tenure_asked)
  list(FIND tenure_all_modules ${component} index)
  if(index EQUAL -1)
    list(JOIN tenure_all_modules ", " known)
    message(FATAL_ERROR "TENURE_COMPONENTS: \"${component}\" is not all, or one of ${known}, distributed, table")
  elseif(index GREATER_EQUAL tenure_module_count)
    math(EXPR tenure_module_count "${index} + 1")
  endif()
endforeach()
list(SUBLIST tenure_all_modules 0 ${tenure_module_count} TENURE_MODULES)
