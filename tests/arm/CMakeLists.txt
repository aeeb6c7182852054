# The compute tests for Arm, cross-compiled and run under QEMU. They need no Arm library but the compiler's own.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max,sve=off)
project(weir_arm LANGUAGES CXX)

cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
include(${PROJECT_SOURCE_DIR}/cmake/fast_builds.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/settings.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/targets.cmake)
add_compile_definitions(FMT_HEADER_ONLY)
add_link_options(-static)

# Debian's package holds GoogleTest's sources.
set(googletest /usr/src/googletest)
add_library(googletest STATIC
  ${googletest}/googletest/src/gtest-all.cc ${googletest}/googletest/src/gtest_main.cc
  ${googletest}/googlemock/src/gmock-all.cc)
target_include_directories(googletest SYSTEM PRIVATE ${googletest}/googletest ${googletest}/googlemock)
target_compile_options(googletest PRIVATE -O0 -w)
add_library(GTest::gmock ALIAS googletest)
add_library(GTest::gtest_main ALIAS googletest)

set(base ${PROJECT_SOURCE_DIR}/src/base)
add_library(weir_base STATIC ${base}/os/files.cpp ${base}/os/mapped_file.cpp ${base}/os/mapping_guard.cpp
  ${base}/os/resources.cpp ${base}/os/topology.cpp ${base}/seating.cpp ${base}/thread_pool.cpp)
target_include_directories(weir_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/compute src)
enable_testing()
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/compute tests)
