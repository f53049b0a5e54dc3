find_package(GTest REQUIRED)

# Each *_test.cc file is a program of its own, so that one can be built alone.
file(GLOB test_sources CONFIGURE_DEPENDS *_test.cc)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE walahead_internals GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE WALAHEAD_FIXTURES="${PROJECT_SOURCE_DIR}/test/fixtures")
  add_test(NAME ${name} COMMAND ${name})
endforeach()
