weir_layer(models PUBLIC weir_formats weir_state PRIVATE Boost::headers)
