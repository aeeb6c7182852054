weir_test(engine
  SOURCES engine_test.cpp memory_plan_test.cpp sampler_test.cpp scheduler_test.cpp
  CONCURRENT)
