#include "state/prompt.h"

#include <limits>

#include "base/error.h"

namespace weir {

std::vector<RowKey> Prompt::keys() const {
  std::vector<RowKey> keys(tokens.begin(), tokens.end());
  for (const MediaSpan& span : spans) {
    for (int row = 0; row < span.count; ++row)
      keys[span.first + row] = static_cast<RowKey>(span.digest.then(row).low) | std::numeric_limits<RowKey>::min();
  }
  return keys;
}

void Prompt::validate(int vocabulary, int chunk) const {
  if (tokens.empty()) throw RequestError("the prompt is empty");
  for (const Token token : tokens) {
    if (token < 0 || token >= vocabulary)
      throw RequestError("the prompt holds token {}, but the vocabulary has {}", token, vocabulary);
  }
  int end = 0;
  for (const MediaSpan& span : spans) {
    if (span.first < end || span.count < 1 || span.count > size() - span.first || !span.content)
      throw RequestError("the media at row {} does not fit its prompt", span.first);
    if (span.sees_itself && span.count > chunk)
      throw RequestError("the media at row {} needs a step of {} rows; raise {}", span.first, span.count,
                         option::kChunk);
    end = span.end();
  }
}

const MediaSpan* Prompt::span_to_encode(int first, int end) const {
  for (const MediaSpan& span : spans)
    if (span.end() > first && span.first < end && !span.content->is_encoded()) return &span;
  return nullptr;
}

const MediaSpan* Prompt::span_across(int length) const {
  for (const MediaSpan& span : spans)
    if (span.sees_itself && span.first < length && length < span.end()) return &span;
  return nullptr;
}

int Prompt::uncut_rows(int first, int wanted, int most) const {
  const MediaSpan* const span = span_across(first + wanted);
  if (span == nullptr) return wanted;
  return (span->end() - first <= most ? span->end() : span->first) - first;
}

}  // namespace weir
