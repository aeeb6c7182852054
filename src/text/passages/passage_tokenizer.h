// Makes the input of an embedding model from a text, or that of a reranker from two. Nothing in a text becomes a
// control token. Any number of threads may use it.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "text/token.h"

namespace weir {

struct Passage {
  std::vector<Token> tokens;
  size_t first_type_count = SIZE_MAX;  // the tokens after these have BERT's second type
};

// The control tokens around texts: start FIRST end, or start FIRST end between SECOND end.
struct PassageFrame {
  std::vector<Token> start;
  std::vector<Token> end;
  std::vector<Token> between;
  bool has_second_type = false;
};

struct PassageTokenizer {
  // Takes valid UTF-8.
  std::function<std::vector<Token>(std::string_view)> encode;
  PassageFrame frame;

  // These cut the ends off the texts, the longer one's first, until there are at most `most` tokens in all.
  Passage single(std::vector<Token> text, size_t most) const;
  Passage pair(std::vector<Token> first, std::vector<Token> second, size_t most) const;
};

// Throws LoadError.
PassageTokenizer load_passage_tokenizer(const Checkpoint& checkpoint);

// For that one's own use.
PassageTokenizer read_gguf_passage_tokenizer(Metadata metadata);
PassageTokenizer read_json_passage_tokenizer(const std::filesystem::path& file);

}  // namespace weir
