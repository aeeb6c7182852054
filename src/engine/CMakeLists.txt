weir_layer(engine
  SOURCES engine.cpp job.cpp logits.cpp memory_plan.cpp reuse.cpp sampler.cpp scheduler.cpp state_identity.cpp
  PUBLIC weir_models weir_text
  PRIVATE spdlog::spdlog)
