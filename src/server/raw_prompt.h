#pragma once

#include <string>
#include <vector>

#include "server/routes.h"

namespace weir {

struct RawPrompt {
  std::vector<Token> tokens;
  std::string text;        // for `echo`
  bool added_bos = false;  // the first token stands for nothing in the text
};

// Reads a string or an array of token ids.
RawPrompt read_raw_prompt(const Call& call, const Field& field);

}  // namespace weir
