weir_layer(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers OpenSSL::Crypto PkgConfig::utf8proc spdlog::spdlog)
