#pragma once

#include <string>
#include <string_view>

namespace weir {

// Turns a stream of tokens' bytes (Tokenizer::bytes) into pieces of valid UTF-8, holding back only a character that is
// not yet whole. The pieces add up to what Tokenizer::decode gives.
class Detokenizer {
 public:
  std::string push(std::string_view bytes);

  // U+FFFD if the stream ended inside a character, and otherwise nothing. A new stream may follow.
  std::string finish();

 private:
  std::string held_;
};

}  // namespace weir
