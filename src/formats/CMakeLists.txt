weir_layer(formats
  SOURCES
    checkpoint.cpp gguf.cpp gguf_dialects.cpp json_file.cpp metadata.cpp model_files.cpp safetensors.cpp snapshot.cpp
    snapshot_tensors.cpp stored_tensor.cpp
    families/gemma4.cpp families/llama.cpp families/qwen35.cpp families/translation.cpp
  PUBLIC weir_compute
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
