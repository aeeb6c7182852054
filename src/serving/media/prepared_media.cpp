#include "serving/media/prepared_media.h"

#include <deque>
#include <map>

#include "base/error.h"

namespace weir {

size_t PreparedMedia::count_rows() const {
  size_t rows = after.size();
  for (const Piece& piece : pieces) rows += piece.before.size() + piece.span.count;
  return rows;
}

Prompt expand_markers(std::span<const Token> tokens, const MediaList& media) {
  std::map<Token, std::deque<const PreparedMedia*>> waiting;
  for (const auto& file : media) waiting[file->marker].push_back(file.get());
  Prompt prompt;
  const auto append = [&](const std::vector<Token>& more) {
    prompt.tokens.insert(prompt.tokens.end(), more.begin(), more.end());
  };
  size_t shown = 0;
  for (const Token token : tokens) {
    const auto files = waiting.find(token);
    if (files == waiting.end()) {
      prompt.tokens.push_back(token);
      continue;
    }
    if (files->second.empty()) throw RequestError("the chat template marks more places for files than there are files");
    for (const PreparedMedia::Piece& piece : files->second.front()->pieces) {
      append(piece.before);
      prompt.spans.emplace_back(piece.span).first = prompt.size();
      prompt.tokens.resize(prompt.tokens.size() + piece.span.count, token);
    }
    append(files->second.front()->after);
    files->second.pop_front();
    ++shown;
  }
  if (shown < media.size()) throw RequestError("the chat template shows only {} of the {} files", shown, media.size());
  return prompt;
}

}  // namespace weir
