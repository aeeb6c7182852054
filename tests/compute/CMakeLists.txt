weir_test(compute
  SOURCES attention_test.cpp cache_types_test.cpp delta_net_test.cpp emulated_avx512.cpp operation_suite.cpp
          products_test.cpp rows_test.cpp weights_test.cpp)
# The emulated vectors are wider than any register, which changes how they are passed.
set_source_files_properties(emulated_avx512.cpp PROPERTIES
  COMPILE_OPTIONS "-O1;-Wno-psabi;-Wno-ignored-attributes" COMPILE_DEFINITIONS WEIR_COMPACT_KERNELS SKIP_UNITY_BUILD_INCLUSION ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT WEIR_SANITIZE)
  add_test(NAME kernel_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:weir_compute>"
           -P ${CMAKE_CURRENT_SOURCE_DIR}/kernel_symbols.cmake)
endif()
