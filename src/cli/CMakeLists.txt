add_executable(weir
  bench.cpp command_line.cpp devices.cpp input_text.cpp line_editor.cpp loaded_model.cpp main.cpp model_source.cpp
  quality.cpp run.cpp serve.cpp signal_trap.cpp terminal.cpp)
target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir PRIVATE
  weir_server weir_formats weir_vulkan CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog PkgConfig::libedit)
set_target_properties(weir PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
