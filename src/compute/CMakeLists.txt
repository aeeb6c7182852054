weir_layer(compute EXCEPT ^vulkan/ ^cpu/instruction_sets/ PUBLIC weir_base)

# Each instruction set has its own flags. Kernels rely on inlining, so they are optimised in every build.
function(weir_instruction_set name)
  set(source cpu/instruction_sets/${name}.cpp)
  target_sources(weir_compute PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

set(optimisation -O2)
if(WEIR_SANITIZE)
  set(optimisation -O1)
  target_compile_definitions(weir_compute PRIVATE WEIR_COMPACT_KERNELS)
endif()

# Loading is slow without inlining too.
set_source_files_properties(panel_packing.cpp PROPERTIES COMPILE_OPTIONS ${optimisation} SKIP_UNITY_BUILD_INCLUSION ON)

weir_instruction_set(scalar -O1 -DWEIR_COMPACT_KERNELS)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  weir_instruction_set(avx2 ${optimisation} -mavx2 -mfma -mf16c)
  set(wider_sets avx512_vnni amx_int8 avx_vnni)
  if(WEIR_LOCAL_KERNELS)
    file(STRINGS /proc/cpuinfo processor REGEX "^flags" LIMIT_COUNT 1)
    string(REGEX MATCHALL "avx512_vnni|amx_int8" wider_sets "${processor}")
    if(NOT wider_sets)
      string(REGEX MATCH "avx_vnni" wider_sets "${processor}")
    endif()
  endif()
  if(avx_vnni IN_LIST wider_sets)
    set_property(SOURCE cpu/kernels.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEIR_AVX_VNNI_KERNELS)
    weir_instruction_set(avx_vnni ${optimisation} -mavx2 -mavxvnni -mfma -mf16c)
  endif()
  if(avx512_vnni IN_LIST wider_sets)
    set_property(SOURCE cpu/kernels.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEIR_AVX512_KERNELS)
    # GCC 12's own AVX-512 headers trip its warnings about uninitialised values.
    set(avx512_flags ${optimisation}
      -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c
      $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    weir_instruction_set(avx512 ${avx512_flags})
    if(amx_int8 IN_LIST wider_sets)
      set_property(SOURCE cpu/kernels.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEIR_AMX_KERNELS)
      weir_instruction_set(avx512_amx ${avx512_flags} -mamx-tile -mamx-int8)
    endif()
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  weir_instruction_set(neon ${optimisation} -march=armv8.2-a+dotprod)
  weir_instruction_set(neon_i8mm ${optimisation} -march=armv8.2-a+dotprod+i8mm)
endif()
