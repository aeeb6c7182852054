# The linker keeps one copy of each inline function. Were it a copy compiled for AVX, a processor without that
# instruction set would crash in ordinary code. So those objects may share only functions that are theirs by name.
list(FILTER OBJECTS INCLUDE REGEX "instruction_sets/avx")
execute_process(COMMAND ${NM} --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [WT] [^\n]+" shared "${symbols}")
list(FILTER shared EXCLUDE REGEX "Avx")
if(shared OR NOT symbols MATCHES "kAvx512Kernels")
  message(FATAL_ERROR "Compiled for AVX, but open to all callers: ${shared}")
endif()
