weir_layer(text
  SOURCES detokenizer.cpp
  PUBLIC weir_base)
