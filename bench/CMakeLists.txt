find_package(benchmark REQUIRED)

add_executable(kernel_bench kernels.cpp)
target_link_libraries(kernel_bench PRIVATE weir_compute benchmark::benchmark)

add_executable(agent_bench agent_traffic.cpp)
target_link_libraries(agent_bench PRIVATE weir_serving spdlog::spdlog)
# Only the engine is timed.
target_compile_options(agent_bench PRIVATE -O0)

add_executable(mask_bench masks.cpp)
target_link_libraries(mask_bench PRIVATE weir_chat weir_engine weir_formats benchmark::benchmark)

add_executable(draft_bench drafting.cpp random_head.cpp)
target_link_libraries(draft_bench PRIVATE weir_engine)
target_include_directories(draft_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(draft_bench PRIVATE -O0)

add_executable(core_bench cores.cpp)
target_link_libraries(core_bench PRIVATE weir_engine)
target_compile_options(core_bench PRIVATE -O1)

add_executable(depth_bench depth.cpp)
target_link_libraries(depth_bench PRIVATE weir_models)
target_compile_options(depth_bench PRIVATE -O0)

add_executable(gpu_step_bench gpu_step.cpp)
target_link_libraries(gpu_step_bench PRIVATE weir_models weir_vulkan)
target_compile_options(gpu_step_bench PRIVATE -O0)

add_executable(gpu_profile_bench gpu_profile.cpp)
target_link_libraries(gpu_profile_bench PRIVATE weir_models weir_vulkan)
target_compile_options(gpu_profile_bench PRIVATE -O0)

add_executable(gpu_compile_bench gpu_compile.cpp)
target_link_libraries(gpu_compile_bench PRIVATE weir_engine)
target_compile_options(gpu_compile_bench PRIVATE -O1)
