// A prompt is rows. A row is a token, or a part of some media, which comes with its values.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "media/media.h"
#include "state/digest.h"
#include "text/token.h"

namespace weir {

// Prompts share it, so it is encoded once. From its first prompt on, only the scheduler's thread touches it.
struct MediaContent {
  MediaInput input;           // until it is encoded
  std::vector<float> values;  // from then on: [rows, width], in the place of embeddings

  bool is_encoded() const { return !values.empty(); }
};

struct MediaSpan {
  int first = 0;
  int count = 0;
  Digest digest;  // of all that its values follow from
  // Its rows see each other, as Gemma's of an image do. Then no step and no snapshot ends inside it.
  bool sees_itself = false;
  // If not 0, its rows are a grid with this many columns, as Qwen's of an image are. They all have the position of the
  // first, and the text goes on after as many positions as the grid's longer side.
  int columns = 0;
  std::shared_ptr<MediaContent> content;

  int end() const { return first + count; }
  int positions() const { return columns > 0 ? std::max(columns, count / columns) : count; }
};

struct Prompt {
  std::vector<Token> tokens;     // one for each row; in a span, a placeholder
  std::vector<MediaSpan> spans;  // ascending

  int size() const { return static_cast<int>(tokens.size()); }
  std::vector<RowKey> keys() const;
  // Throws RequestError unless a model of this size can run it in steps of `chunk` rows.
  void validate(int vocabulary, int chunk) const;

  // The first span with a row in [first, end) that is not encoded, or null.
  const MediaSpan* span_to_encode(int first, int end) const;
  // The span that sees itself and that `length` would cut, or null.
  const MediaSpan* span_across(int length) const;
  // How many rows to take from `first`: `wanted`, or as many more, up to `most`, or fewer as cut no such span.
  int uncut_rows(int first, int wanted, int most) const;
};

}  // namespace weir
