weir_layer(formats
  SOURCES checkpoint.cpp metadata.cpp
  PUBLIC weir_compute)
