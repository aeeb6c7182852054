#include "cli/terminal/input_text.h"

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/utf8.h"
#include "media/file_format.h"

namespace weir {

namespace {

constexpr size_t kLongestInputText = size_t{32} << 20;

InputFile read_input_bytes(const std::string& path, size_t limit) {
  const bool standard = path == "-";
  InputFile input{standard ? "standard input" : path};
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(standard ? nullptr : std::fopen(path.c_str(), "rb"), close);
  std::FILE* file = standard ? stdin : opened.get();
  std::array<char, 65536> block;
  while (file && !std::feof(file) && !std::ferror(file)) {
    input.bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (const size_t most = identify_media(input.bytes) ? limit : kLongestInputText; input.bytes.size() > most)
      throw RequestError("{} is over the limit of {} bytes", input.name, most);
  }
  if (!file || std::ferror(file)) throw RequestError("{}: {}", input.name, std::generic_category().message(errno));
  return input;
}

InputFile as_text(InputFile input) {
  std::string& text = input.bytes;
  if (!is_valid_utf8(text)) throw RequestError("{} is not UTF-8 text", input.name);
  if (constexpr std::string_view kMark = "\ufeff"; text.starts_with(kMark)) text.erase(0, kMark.size());
  boost::replace_all(text, "\r\n", "\n");
  text.erase(text.find_last_not_of("\r\n") + 1);
  return input;
}

}  // namespace

std::string read_input_text(const std::string& path) {
  return as_text(read_input_bytes(path, kLongestInputText)).bytes;
}

InputFile read_input_file(const std::string& path) {
  InputFile input = read_input_bytes(path, kLargestMediaFile);
  const std::optional<FileFormat> format = identify_media(input.bytes);
  // A text may well start with "GIF89a" or "ID3".
  if (!format || (input.bytes.find('\0') == std::string::npos && is_valid_utf8(input.bytes)))
    return as_text(std::move(input));
  try {
    input.media = require_media(input.bytes, format->kind).kind;
  } catch (const RequestError& error) {
    throw RequestError("{}: {}", input.name, error.what());
  }
  return input;
}

}  // namespace weir
