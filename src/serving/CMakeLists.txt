weir_layer(serving PUBLIC weir_engine weir_chat PRIVATE Boost::headers OpenSSL::Crypto spdlog::spdlog)
