cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

option(WEIR_TESTS "Build the tests and benchmarks" OFF)
option(WEIR_WERROR "Treat warnings as errors" OFF)
option(WEIR_LOCAL_KERNELS "Of the kernels beyond AVX2, compile only those that this machine would use" OFF)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
add_subdirectory(cmake/xgrammar)

# Each layer uses only those before it.
set(layers base compute compute/vulkan formats text jinja media chat state models engine serving protocols server
  api cli)
foreach(layer IN LISTS layers)
  add_subdirectory(src/${layer})
endforeach()
file(GLOB_RECURSE layered_files CONFIGURE_DEPENDS src/*.cpp src/*.h)
add_custom_command(OUTPUT layers_checked DEPENDS ${layered_files} cmake/check_layers.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src "-DLAYERS=${layers}"
          -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake
  COMMAND ${CMAKE_COMMAND} -E touch layers_checked)
add_custom_target(check_layers DEPENDS layers_checked)
add_dependencies(weir_base check_layers)
# These take little of a reply's time, and -O3 would take half as long again to compile them.
foreach(layer formats jinja chat serving protocols server api)
  target_compile_options(weir_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
add_subdirectory(packaging)

if(WEIR_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  # tests/end_to_end covers these, through the program and the library.
  list(REMOVE_ITEM layers serving protocols server cli)
  foreach(layer IN LISTS layers)
    add_subdirectory(tests/${layer})
  endforeach()
  if(WEIR_SANITIZE MATCHES address)
    target_sources(weir PRIVATE tests/keep_libraries.cpp)
  endif()
  add_subdirectory(tests/fuzz)
  add_subdirectory(bench)
endif()
