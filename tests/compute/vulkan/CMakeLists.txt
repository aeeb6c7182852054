weir_test(vulkan EXCEPT pretend_gpu SOURCES ../../models/golden.cpp ../../models/runner.cpp
  LINK operation_suite weir_engine)

find_library(VULKAN_LOADER libvulkan.so.1 REQUIRED)
add_library(pretend_gpu MODULE pretend_gpu.cpp)
target_compile_definitions(pretend_gpu PRIVATE REAL_LOADER="${VULKAN_LOADER}")
set_target_properties(pretend_gpu PROPERTIES
  OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/pretend_gpu)

# lavapipe's subgroups are its vector width in floats. Khronos' layer prints what it finds, and goes on.
function(weir_run_on_lavapipe test subgroup_size filter)
  if(NOT TEST ${test})
    add_test(NAME ${test} COMMAND vulkan_test)
  endif()
  math(EXPR width "32 * ${subgroup_size}")
  set(environment GTEST_FILTER=${filter} LP_NATIVE_VECTOR_WIDTH=${width} NODEVICE_SELECT=1)
  # The layer has leaks of its own.
  if(NOT WEIR_SANITIZE)
    list(APPEND environment VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
         VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
  endif()
  # lavapipe's cache of compiled shaders ignores the width, so only the default width may use the default folder.
  if(NOT subgroup_size EQUAL 8)
    list(APPEND environment MESA_SHADER_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/shaders-${subgroup_size})
  endif()
  set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3600
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)" ${ARGN})
endfunction()

# lavapipe takes a second or more to compile a pipeline, so the usual run leaves out the tests that need the most.
set(quick "Validation.*:SelfTest.*:GpuMemory.*:GpuCommands.*:GpuCandidates.*:SubmissionBudget.*:PipelineFile.*")
string(APPEND quick ":*Agrees*/qwen_experts:*TwoDevices*/qwen_experts:Streaming.Experts*:Streaming.Waits*")
if(WEIR_SANITIZE)
  weir_run_on_lavapipe(vulkan 8 "${quick}")
  return()
endif()
weir_run_on_lavapipe(vulkan 8 "${quick}:*/Vulkan:GpuProducts.*-*EveryCacheType*:*EveryPair*")
weir_run_on_lavapipe(vulkan_routes 8 "*GpuModel.*/qwen_experts:*GpuModel.*/gemma_e:GpuModelStep.*:GpuRehearsal.*:Streaming.ANetwork*")
weir_run_on_lavapipe(vulkan_4 4 "SelfTest.Passes*:*DeltaNetForks*/Vulkan")
weir_run_on_lavapipe(vulkan_16 16 "SelfTest.Passes*:*DeltaNetForks*/Vulkan:*ShortPrompt*/turbo3_turbo3")

# `make test-vulkan` runs these.
foreach(size 4 8 16)
  weir_run_on_lavapipe(vulkan_operations_${size} ${size} "SelfTest.Passes*:*/Vulkan" LABELS slow)
endforeach()
weir_run_on_lavapipe(vulkan_variants 8 "*OtherVariants" LABELS slow)
weir_run_on_lavapipe(vulkan_streaming 8 "Streaming.*" LABELS slow)
weir_run_on_lavapipe(vulkan_models 8 "*GpuModel*" LABELS slow)
weir_run_on_lavapipe(vulkan_wide_heads 16 "*WideHeads*" LABELS slow TIMEOUT 10800)
