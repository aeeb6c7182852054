weir_layer(engine
  SOURCES cache_advice.cpp engine.cpp job.cpp logits.cpp memory_plan.cpp quality.cpp reuse.cpp sampler.cpp scheduler.cpp
          state_identity.cpp
  PUBLIC weir_models weir_text
  PRIVATE spdlog::spdlog)
