#include "media/file_format.h"

#include "base/error.h"

namespace weir {
namespace {

using namespace std::string_view_literals;
using enum MediaCodec;
using enum MediaKind;

struct Signature {
  std::string_view pattern;  // a question mark stands for any byte
  FileFormat format;
};

// The first that matches counts.
constexpr Signature kSignatures[]{
    {"\xFF\xD8\xFF", {"JPEG", jpeg, image}},
    {"\x89PNG", {"PNG", png, image}},
    {"RIFF????WEBP", {"WebP", webp, image}},
    {"GIF8?a", {"GIF", gif, image}},
    {"RIFF????WAVE", {"WAV", sound, audio}},
    {"RF64????WAVE", {"WAV", sound, audio}},
    {"fLaC", {"FLAC", sound, audio}},
    {"OggS????????????????????????\x80theora", {"Ogg video", unsupported, image}},
    {"OggS", {"Ogg", sound, audio}},
    {"ID3", {"MP3", sound, audio}},
    {"????ftyphei", {"HEIC", unsupported, image}},
    {"????ftyphev", {"HEIC", unsupported, image}},
    {"????ftypm?f1", {"HEIC", unsupported, image}},
    {"????ftypavi", {"AVIF", unsupported, image}},
    {"????ftypM4A", {"M4A", unsupported, audio}},
    {"????ftypM4B", {"M4A", unsupported, audio}},
    {"????ftyp", {"MP4 or QuickTime (video or M4A)", unsupported, image}},
    {"\x1A\x45\xDF\xA3", {"WebM or Matroska (video or audio)", unsupported, image}},
    {"RIFF????AVI ", {"AVI video", unsupported, image}},
    {"II*\0"sv, {"TIFF", unsupported, image}},
    {"MM\0*"sv, {"TIFF", unsupported, image}},
    {"BM????\0\0\0\0"sv, {"BMP", unsupported, image}},
    {"\xFF\x0A", {"JPEG XL", unsupported, image}},
    {"????JXL ", {"JPEG XL", unsupported, image}},
    {"%PDF-", {"PDF", unsupported, image}},
    {"\xFF\xF1", {"AAC", unsupported, audio}},
    {"\xFF\xF9", {"AAC", unsupported, audio}},
};

bool has_signature(std::string_view bytes, std::string_view pattern) {
  if (bytes.size() < pattern.size()) return false;
  for (size_t index = 0; index < pattern.size(); ++index)
    if (pattern[index] != '?' && pattern[index] != bytes[index]) return false;
  return true;
}

}  // namespace

std::optional<FileFormat> identify_media(std::string_view bytes) {
  for (const auto& [pattern, format] : kSignatures)
    if (has_signature(bytes, pattern)) return format;
  // A frame's eleven set bits, then any version, and layer three.
  if (bytes.size() > 1 && bytes[0] == '\xFF' && (bytes[1] & 0xE6) == 0xE2) return FileFormat{"MP3", sound, audio};
  return std::nullopt;
}

FileFormat require_media(std::string_view bytes, MediaKind kind) {
  if (bytes.empty()) throw RequestError("the file is empty");
  if (bytes.size() > kLargestMediaFile)
    throw RequestError("the file has {} bytes, and the limit is {}", bytes.size(), kLargestMediaFile);
  const char* const wanted = kind == image ? "JPEG, PNG, WebP or GIF" : "WAV, FLAC, MP3 or Ogg";
  const std::optional<FileFormat> format = identify_media(bytes);
  if (!format) throw RequestError("the file is not {}", wanted);
  if (format->codec == unsupported) throw RequestError("{} is not supported; convert it to {}", format->name, wanted);
  if (format->kind != kind) throw RequestError("the file is {}, where {} is wanted", format->name, wanted);
  return *format;
}

}  // namespace weir
