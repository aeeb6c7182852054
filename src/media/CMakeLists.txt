weir_layer(media PUBLIC weir_base
  PRIVATE GIF::GIF JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::exif PkgConfig::sndfile PkgConfig::soxr
    PkgConfig::vorbisfile PkgConfig::webp)
target_include_directories(weir_media SYSTEM PRIVATE ${KISSFFT_HEADERS})
