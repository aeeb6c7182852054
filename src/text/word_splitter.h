#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "text/tokenizer.h"

struct pcre2_real_code_8;

namespace weir {

// Cuts text into the words that a byte-level tokenizer merges separately.
class WordSplitter {
 public:
  // `family` is qwen or smollm.
  explicit WordSplitter(TokenizerFamily family);

  // `text` is valid UTF-8. The words add up to it.
  void split(std::string_view text, const std::function<void(std::string_view)>& on_word) const;

 private:
  std::shared_ptr<pcre2_real_code_8> pattern_;
};

}  // namespace weir
