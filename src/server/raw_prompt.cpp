#include "server/raw_prompt.h"

#include <nlohmann/json.hpp>

namespace weir {

RawPrompt read_raw_prompt(const Call& call, const Field& field) {
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  RawPrompt prompt;
  if (field.json().is_array()) {
    prompt.tokens = field.tokens(call.model.engine.facts().vocabulary);
    prompt.text = tokenizer.decode(prompt.tokens);
  } else {
    if (!field.json().is_string()) field.refuse("a string or an array of token ids");
    prompt.text = field.string();
    const bool add_special_tokens = call.body["add_special_tokens"].boolean_or(true);
    prompt.tokens = add_special_tokens ? tokenizer.encode_prompt(prompt.text) : tokenizer.encode(prompt.text);
    prompt.added_bos = !prompt.tokens.empty() && tokenizer.bytes(prompt.tokens[0]) == tokenizer.bos_text() &&
                       !prompt.text.starts_with(tokenizer.bos_text());
  }
  if (prompt.tokens.empty()) field.refuse("at least one token long");
  return prompt;
}

}  // namespace weir
