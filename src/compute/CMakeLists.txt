weir_layer(compute
  SOURCES tensor.cpp weights.cpp
  PUBLIC weir_base)
