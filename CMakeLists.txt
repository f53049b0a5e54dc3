# The core as a library (walahead::core), walahead-restore, tests and benchmarks, and, under cmake-js, the addon.
cmake_minimum_required(VERSION 3.22)
file(READ ${CMAKE_CURRENT_SOURCE_DIR}/package.json package)
string(JSON version GET "${package}" version)
string(REGEX MATCH "^[0-9.]+" version ${version})
project(walahead VERSION ${version} LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/optimize.cmake)

option(WALAHEAD_TESTS "Build the native tests (needs GoogleTest)" OFF)
option(WALAHEAD_BENCHMARKS "Build the native benchmark harnesses" OFF)
option(WALAHEAD_FUZZERS "Build the fuzzers (needs Clang)" OFF)
option(WALAHEAD_ADDON "Build the addon without cmake-js (needs npm ci)" OFF)
set(WALAHEAD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# A unit is a whole folder, so that the standard headers are read once for it.
file(GLOB core_sources CONFIGURE_DEPENDS native/units/*.cc)
list(FILTER core_sources EXCLUDE REGEX "/(addon|restore)\\.cc$")

if(WALAHEAD_SANITIZE)
  # The vptr check needs a spare descriptor, and one test leaves the process none.
  add_compile_options(-fsanitize=${WALAHEAD_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all -O1 -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${WALAHEAD_SANITIZE})
  # The bindings are slow to optimize, and hardly any time is spent in them.
  set_source_files_properties(native/units/addon.cc PROPERTIES COMPILE_OPTIONS -O0)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(walahead_core STATIC ${core_sources})
add_library(walahead::core ALIAS walahead_core)
target_compile_features(walahead_core PUBLIC cxx_std_20)
target_compile_options(walahead_core PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_include_directories(walahead_core PRIVATE native
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(walahead_core PUBLIC Threads::Threads PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_target_properties(walahead_core PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME core)
walahead_optimize_by_default(walahead_core)

# For our own programs, which also use the headers outside the interface.
add_library(walahead_internals INTERFACE)
target_include_directories(walahead_internals INTERFACE native)
target_link_libraries(walahead_internals INTERFACE walahead::core)

if(PROJECT_IS_TOP_LEVEL)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/walahead)
  write_basic_package_version_file(walaheadConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(TARGETS walahead_core EXPORT walaheadTargets)
  install(EXPORT walaheadTargets NAMESPACE walahead:: DESTINATION ${package_folder})
  install(DIRECTORY include/walahead TYPE INCLUDE)
  install(FILES cmake/walaheadConfig.cmake cmake/optimize.cmake ${PROJECT_BINARY_DIR}/walaheadConfigVersion.cmake
    DESTINATION ${package_folder})

  add_executable(walahead-restore native/units/restore.cc)
  target_compile_options(walahead-restore PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(walahead-restore PRIVATE walahead_internals)
endif()

if(WALAHEAD_ADDON)
  set(CMAKE_JS_INC ${PROJECT_SOURCE_DIR}/node_modules/node-api-headers/include)
endif()

if(CMAKE_JS_INC AND PROJECT_IS_TOP_LEVEL)
  execute_process(COMMAND node -p "path.resolve(require('node-addon-api').include_dir)"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE node_addon_api
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_library(walahead MODULE native/units/addon.cc)
  set_target_properties(walahead PROPERTIES PREFIX "" SUFFIX ".node" CXX_VISIBILITY_PRESET hidden)
  target_include_directories(walahead SYSTEM PRIVATE ${CMAKE_JS_INC} ${node_addon_api})
  # These and the link option are as in binding.gyp.
  target_compile_definitions(walahead PRIVATE NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS
    NODE_ADDON_API_DISABLE_DEPRECATED NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_link_libraries(walahead PRIVATE walahead_internals -Wl,-z,nodelete)
endif()

if(WALAHEAD_FUZZERS)
  # Only the parsers guide the fuzzers: tracing every comparison slows the other code's tests severalfold.
  set(parsers ${core_sources})
  list(FILTER parsers INCLUDE REGEX "/(archive|base|cluster|index|wal|wal_trace)\\.cc$")
  set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  add_subdirectory(test/fuzz)
endif()

if(WALAHEAD_TESTS)
  enable_testing()
  add_subdirectory(test/native)
  add_subdirectory(examples/custom-policy)
  add_test(NAME custom_policy COMMAND custom-policy ${PROJECT_SOURCE_DIR}/demo)
endif()

if(WALAHEAD_BENCHMARKS)
  add_subdirectory(bench)
endif()
