weir_layer(base
  SOURCES machine.cpp mapped_file.cpp thread_pool.cpp
  PUBLIC fmt::fmt Threads::Threads)
