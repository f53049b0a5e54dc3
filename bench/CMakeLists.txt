# The harnesses behind `npm run bench:lookup` and `npm run bench:pipeline`, which build them.
add_executable(lookup_bench lookup/main.cc)
target_link_libraries(lookup_bench PRIVATE walahead_internals)

find_package(absl QUIET)
if(absl_FOUND)
  target_link_libraries(lookup_bench PRIVATE absl::flat_hash_map)
  target_compile_definitions(lookup_bench PRIVATE WALAHEAD_HAVE_ABSEIL)
endif()

add_executable(pipeline_bench pipeline/main.cc)
target_link_libraries(pipeline_bench PRIVATE walahead_internals)
