find_package(benchmark REQUIRED)

add_executable(kernel_bench kernels.cpp)
target_link_libraries(kernel_bench PRIVATE weir_compute benchmark::benchmark)
