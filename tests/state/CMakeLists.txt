weir_test(state SOURCES disk_store_test.cpp state_test.cpp)
