weir_layer(state
  SOURCES batch.cpp buffer_pool.cpp state_pool.cpp state_spec.cpp
  PUBLIC weir_compute)
