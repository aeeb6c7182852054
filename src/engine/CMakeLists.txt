weir_layer(engine
  SOURCES cache_advice.cpp draft_planner.cpp engine.cpp head_drafter.cpp job.cpp logits.cpp memory_plan.cpp
          ngram_drafter.cpp quality.cpp reuse.cpp sampler.cpp scheduler.cpp shortlist.cpp speculation.cpp
          state_identity.cpp
  PUBLIC weir_models weir_text
  PRIVATE spdlog::spdlog)
