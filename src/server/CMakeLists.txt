weir_layer(server
  SOURCES api_error.cpp chat_completions.cpp completions.cpp fields.cpp generation.cpp http.cpp json.cpp openai.cpp
          service.cpp tokenize.cpp transcriber.cpp
  PUBLIC weir_engine weir_chat
  PRIVATE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog)
# Beast is slow to compile, so it gets a processor to itself.
set_source_files_properties(http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
