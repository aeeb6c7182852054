weir_layer(models
  SOURCES attention.cpp binder.cpp gemma4.cpp llama.cpp model.cpp pass.cpp qwen35.cpp settings.cpp
  PUBLIC weir_formats weir_state)
