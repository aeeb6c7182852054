weir_layer(jinja
  SOURCES access.cpp arguments.cpp budget.cpp cursor.cpp evaluator.cpp expression_parser.cpp filters.cpp formatting.cpp
    globals.cpp interpreter.cpp json.cpp lexer.cpp loop.cpp methods.cpp operators.cpp parser.cpp printing.cpp
    sequence_filters.cpp strings.cpp template.cpp tests.cpp text.cpp unicode.cpp value.cpp
  PUBLIC weir_base nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::utf8proc)
