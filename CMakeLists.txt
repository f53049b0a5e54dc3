# The core as a library (walahead::core), its tests and benchmarks, and, under cmake-js, the addon.
cmake_minimum_required(VERSION 3.22)
project(walahead LANGUAGES CXX)

option(WALAHEAD_TESTS "Build the native tests (needs GoogleTest)" OFF)
option(WALAHEAD_BENCHMARKS "Build the native benchmark harnesses" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# binding.gyp reads the same list.
file(STRINGS native/sources.txt core_sources)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/sources.txt)
set(addon_sources ${core_sources})
list(FILTER core_sources EXCLUDE REGEX "^native/addon/")
list(FILTER addon_sources INCLUDE REGEX "^native/addon/")

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(walahead_core STATIC ${core_sources})
add_library(walahead::core ALIAS walahead_core)
target_compile_features(walahead_core PUBLIC cxx_std_20)
target_compile_options(walahead_core PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_include_directories(walahead_core PUBLIC native)
target_link_libraries(walahead_core PUBLIC Threads::Threads PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_target_properties(walahead_core PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(WALAHEAD_TESTS)
  enable_testing()
  add_subdirectory(test/native)
endif()

if(WALAHEAD_BENCHMARKS)
  add_subdirectory(bench)
endif()
