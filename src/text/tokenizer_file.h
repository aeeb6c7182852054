// tokenizer.json, and the means to compare its stages with the forms that weir runs.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "formats/metadata.h"
#include "text/token.h"

namespace weir {

inline constexpr Token kMostTokens = 1 << 22;

// The vocabulary and the merges are nearly all of the file, and would take a second and hundreds of megabytes as a tree
// of JSON values, so they are collected on the way and left out of it.
struct TokenizerFile {
  // Throws LoadError unless the file holds a JSON object.
  explicit TokenizerFile(std::string path);

  std::string source;
  nlohmann::json root;
  StringList spellings;        // of model.vocab
  std::vector<Token> ids;      // theirs, in [0, kMostTokens)
  std::vector<double> scores;  // likewise, if it is a list of pairs, as Unigram's is
  StringList merge_parts;      // model.merges where they are ["left", "right"]
  StringList joined_merges;    // and where they are "left right"
};

// Null where `object` has no such field, or is no object.
const nlohmann::json& field_of(const nlohmann::json& object, std::string_view key);
// Whether the value has all that the form has.
bool has_form(const nlohmann::json& value, const nlohmann::json& form);
[[noreturn]] void refuse_setting(const std::string& source, std::string_view name, const nlohmann::json& value);

}  // namespace weir
