// The flags of llama-server and vLLM. Each is another name of one of weir's, is rewritten into weir's, is skipped
// because it cannot change a result, or is refused.
#pragma once

#include <span>
#include <string_view>

namespace weir {

struct Setting;
struct Translation;

struct Spelling {
  std::string_view name;
  std::string_view own;
};

// CLI11 would read these as one letter and its value.
inline constexpr Spelling kShortSpellings[]{
    {"-np", "--parallel"},       {"-ub", "--ubatch-size"},  {"-fa", "--flash-attn"},   {"-hf", "--model"},
    {"-sys", "--system-prompt"}, {"-to", "--timeout"},      {"-cram", "--cache-ram"},  {"-ctk", "--cache-type-k"},
    {"-ctv", "--cache-type-v"},  {"-dev", "--device"},      {"-ts", "--tensor-split"}, {"-ngl", "--n-gpu-layers"},
    {"-cmoe", "--cpu-moe"},      {"-ncmoe", "--n-cpu-moe"}, {"-mm", "--mmproj"}};

inline constexpr Spelling kOtherSpellings[]{{"--usage", "--help"},
                                            {"-hfr", "--model"},
                                            {"--hf-repo", "--model"},
                                            {"-mu", "--model"},
                                            {"--model-url", "--model"},
                                            {"-mmu", "--mmproj"},
                                            {"--mmproj-url", "--mmproj"},
                                            {"--no-mmproj-auto", "--no-mmproj"},
                                            {"--language-model-only", "--no-mmproj"},
                                            {"-rea", "--reasoning"},
                                            {"-r", "--stop"},
                                            {"--reverse-prompt", "--stop"},
                                            {"-jf", "--json-schema-file"},
                                            {"--no-webui", "--no-ui"},
                                            {"--log-verbose", "--verbose"},
                                            {"--max-num-seqs", "--parallel"},
                                            {"--default-chat-template-kwargs", "--chat-template-kwargs"}};

enum class FlagValues { none, one, several };

struct RewrittenFlag {
  std::string_view names;  // between spaces; one of weir's own stands here if other programs give it other values
  std::string_view needs;  // it applies to the commands that have this flag
  FlagValues values;
  void (*rewrite)(const Setting& typed, Translation& translation);
};

// It applies to the commands that take a model.
struct ForeignFlag {
  std::string_view names;  // between spaces
  std::string_view advice;
  bool is_harmless = false;  // it is skipped with a note, and otherwise refused
  bool has_value = false;
  // Between spaces, and empty for all: words, numbers, bounds such as <=0, and '' for the empty text.
  std::string_view harmless_values = {};
};

constexpr ForeignFlag skipped(std::string_view names, std::string_view advice) { return {names, advice, true}; }

constexpr ForeignFlag skipped_with_value(std::string_view names, std::string_view advice, std::string_view only = {}) {
  return {names, advice, true, true, only};
}

constexpr ForeignFlag refused(std::string_view names, std::string_view advice) { return {names, advice}; }

constexpr ForeignFlag refused_with_value(std::string_view names, std::string_view advice) {
  return {names, advice, false, true};
}

std::span<const RewrittenFlag> llama_cpp_rewrites();
std::span<const ForeignFlag> llama_cpp_flags();
std::span<const RewrittenFlag> vllm_rewrites();
std::span<const ForeignFlag> vllm_flags();

}  // namespace weir
