// Both take a path, or "-" for standard input, and throw RequestError.
#pragma once

#include <optional>
#include <string>

#include "media/media.h"

namespace weir {

// UTF-8 text. CRLF becomes LF, and a byte-order mark and final line ends are dropped.
std::string read_input_text(const std::string& path);

struct InputFile {
  std::string name;                // for messages
  std::optional<MediaKind> media;  // nothing for text, which is as above
  std::string bytes;
};

// Its contents tell what it is. A picture or a sound has a format that weir reads.
InputFile read_input_file(const std::string& path);

}  // namespace weir
