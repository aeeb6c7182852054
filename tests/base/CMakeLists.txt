weir_test(base SOURCES mapped_file_test.cpp thread_pool_test.cpp CONCURRENT)
