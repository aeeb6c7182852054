weir_layer(state PUBLIC weir_compute weir_media PRIVATE PkgConfig::xxhash spdlog::spdlog)
