weir_layer(engine
  SOURCES engine.cpp job.cpp logits.cpp memory_plan.cpp sampler.cpp scheduler.cpp
  PUBLIC weir_models weir_text
  PRIVATE spdlog::spdlog)
