// Parses a tokenizer's JSON files. The vocabulary and the merges are nearly all of tokenizer.json, and would take a
// second and hundreds of megabytes as a tree of JSON values, so they are collected on the way and left out of it.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "formats/metadata.h"
#include "text/token.h"

namespace weir {

inline constexpr Token kMostTokens = 1 << 22;

struct TokenizerFile {
  // Throws LoadError unless the file holds a JSON object.
  explicit TokenizerFile(const std::filesystem::path& path);

  nlohmann::json root;
  StringList spellings;      // the keys of model.vocab
  std::vector<Token> ids;    // its values, in [0, kMostTokens)
  StringList merge_parts;    // model.merges where they are ["left", "right"]
  StringList joined_merges;  // and where they are "left right"
};

}  // namespace weir
