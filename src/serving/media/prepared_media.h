// A file that is ready for prompts.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "state/prompt.h"

namespace weir {

struct PreparedMedia {
  struct Piece {
    std::vector<Token> before;
    MediaSpan span;      // at no place yet
    size_t samples = 0;  // of a sound
  };

  Token marker = 0;  // in a rendered chat, it stands for all the rest
  std::vector<Piece> pieces;
  std::vector<Token> after;

  // In the place of the marker.
  size_t count_rows() const;
};

using MediaList = std::vector<std::shared_ptr<const PreparedMedia>>;

// Replaces each marker by the next file that has it. Throws RequestError unless they are as many.
Prompt expand_markers(std::span<const Token> tokens, const MediaList& media);

}  // namespace weir
