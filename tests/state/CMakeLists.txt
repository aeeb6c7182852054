weir_test(state SOURCES state_test.cpp)
