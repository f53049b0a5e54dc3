# Each *_fuzzer.cc file is a libFuzzer program. `npm run fuzz` builds, seeds and runs them.
file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cc)
add_custom_target(fuzzers)
foreach(source ${fuzzer_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE walahead::core ZLIB::ZLIB -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
