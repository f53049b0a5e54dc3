cmake_minimum_required(VERSION 3.22)
project(custom_policy LANGUAGES CXX)

if(NOT TARGET walahead::core)
  find_package(walahead QUIET)
endif()
# Where it is not installed. In a project of your own, this is the path to a checkout or to node_modules/walahead.
if(NOT TARGET walahead::core)
  add_subdirectory(../.. walahead)
endif()

add_executable(custom-policy custom_policy.cc)
target_link_libraries(custom-policy PRIVATE walahead::core)
