# With no build type CMake does not optimize, and WAL is then read many times slower. The headers'
# templates are compiled in the programs that use them, so those get the flag too.
function(walahead_optimize_by_default target)
  if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O" AND NOT WALAHEAD_SANITIZE)
    set_property(TARGET ${target} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:>:-O2>)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS $<BUILD_INTERFACE:$<$<CONFIG:>:-O2>>)
  endif()
endfunction()
