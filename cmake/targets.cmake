# weir_layer(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...]) defines the library weir_NAME.
function(weir_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(weir_${name} STATIC ${layer_SOURCES})
  target_include_directories(weir_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(weir_${name} PUBLIC ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
endfunction()

# weir_test(NAME SOURCES file... [LINK target...] [CONCURRENT]) defines the program NAME_test, which tests weir_NAME.
# CONCURRENT labels it for the run under ThreadSanitizer.
function(weir_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "CONCURRENT" "" "SOURCES;LINK")
  add_executable(${name}_test ${test_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE WEIR_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  # Test code is slow to optimise and gains nothing from it.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE weir_${name} GTest::gmock GTest::gtest_main ${test_LINK})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 900)
  if(test_CONCURRENT)
    set_tests_properties(${name} PROPERTIES LABELS concurrent)
    if(NOT TARGET concurrent_tests)
      add_custom_target(concurrent_tests)
    endif()
    add_dependencies(concurrent_tests ${name}_test)
  endif()
endfunction()
