#include "text/passages/passage_tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weir {
namespace {

void append_tokens(Passage& passage, std::initializer_list<const std::vector<Token>*> parts) {
  for (const std::vector<Token>* part : parts) passage.tokens.insert(passage.tokens.end(), part->begin(), part->end());
}

}  // namespace

Passage PassageTokenizer::single(std::vector<Token> text, size_t most) const {
  text.resize(std::min(text.size(), most - std::min(most, frame.start.size() + frame.end.size())));
  Passage passage;
  append_tokens(passage, {&frame.start, &text, &frame.end});
  return passage;
}

Passage PassageTokenizer::pair(std::vector<Token> first, std::vector<Token> second, size_t most) const {
  const size_t room = most - std::min(most, frame.start.size() + frame.between.size() + 2 * frame.end.size());
  auto [shorter, longer] = first.size() > second.size() ? std::pair(&second, &first) : std::pair(&first, &second);
  shorter->resize(std::min(shorter->size(), room / 2));
  longer->resize(std::min(longer->size(), room - shorter->size()));
  Passage passage;
  append_tokens(passage, {&frame.start, &first, &frame.end});
  if (frame.has_second_type) passage.first_type_count = passage.tokens.size();
  append_tokens(passage, {&frame.between, &second, &frame.end});
  return passage;
}

PassageTokenizer load_passage_tokenizer(const Checkpoint& checkpoint) {
  if (!checkpoint.tokenizer_file.empty()) return read_json_passage_tokenizer(checkpoint.tokenizer_file);
  if (!checkpoint.metadata.contains("tokenizer.ggml.model"))
    throw LoadError("{}: has no tokenizer, such as tokenizer.json", checkpoint.source());
  return read_gguf_passage_tokenizer(checkpoint.metadata);
}

}  // namespace weir
