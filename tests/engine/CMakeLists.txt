weir_test(engine
  SOURCES engine_test.cpp mask_test.cpp memory_plan_test.cpp sampler_test.cpp scheduler_test.cpp cache_test.cpp ../models/golden.cpp
  LINK nlohmann_json::nlohmann_json spdlog::spdlog
  CONCURRENT)
