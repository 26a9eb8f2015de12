# Which GPUs to compile for. Each list is in the form of CMAKE_CUDA_ARCHITECTURES.

# Machine code for each family of cards that this nvcc knows, and PTX for those between and after.
function(tenure_every_architecture result nvcc_version)
  set(list 75-real 80-real 86-real 90)
  if(nvcc_version VERSION_GREATER_EQUAL 12.8)
    list(APPEND list 100-real 120)
  endif()
  set(${result} ${list} PARENT_SCOPE)
endfunction()

# Spells out `asked`, where "native" means the cards `present`, and drops what is before sm_75. A
# parent project's default is one of those under CUDA 12.
function(tenure_resolve_architectures result nvcc_version asked present)
  if(NOT asked) # OFF: the flags name them.
    return()
  endif()
  tenure_every_architecture(every ${nvcc_version})
  if(asked MATCHES "^all(-major)?$")
    set(${result} ${every} PARENT_SCOPE)
    return()
  endif()
  set(is_native OFF)
  if(asked STREQUAL "native" OR NOT asked MATCHES "(^|;)(7[5-9]|[89][0-9]|[1-9][0-9][0-9])")
    set(is_native ON)
    string(REPLACE "-real" "" asked "${present}")
  endif()

  set(list)
  foreach(entry IN LISTS asked)
    if(NOT entry MATCHES "^([0-9]+)" OR CMAKE_MATCH_1 LESS 75)
      continue()
    endif()
    # A card that is newer than this nvcc gets the latest PTX that it can write.
    if(is_native AND entry GREATER 90 AND nvcc_version VERSION_LESS 12.8)
      set(entry 90-virtual)
    elseif(is_native AND entry MATCHES "^(10|12)[1-9]$" AND nvcc_version VERSION_LESS 12.9)
      set(entry ${CMAKE_MATCH_1}0)
    endif()
    list(APPEND list ${entry})
  endforeach()
  list(REMOVE_DUPLICATES list)
  if(NOT list)
    set(list ${every})
  endif()
  set(${result} ${list} PARENT_SCOPE)
endfunction()
