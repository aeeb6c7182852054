// Small random models, and what transformers computes for them. scripts/goldens/make_model_goldens.py records these,
// and scripts/goldens/make_head_goldens.py those with a draft head.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace weir {

using Rows = std::vector<std::vector<float>>;

struct Golden {
  Checkpoint checkpoint;  // read from a snapshot
  std::vector<int32_t> tokens;
  std::vector<int> positions;
  Rows log_probabilities;  // one row for each of the positions
  std::vector<int32_t> greedy_prompt;
  std::vector<int32_t> greedy_tokens;
  Rows greedy_log_probabilities;

  // With a head there are no log-probabilities, but kGoldenDepth guesses after the token at each of the positions.
  std::optional<Checkpoint> head;
  Rows draft_logits;  // tokens outside the best centroids have their row's least value
};

inline constexpr int kGoldenDepth = 3;
inline constexpr const char* kHeadVariants[]{"gemma_assistant", "gemma_centroids", "qwen_head", "qwen_experts_head",
                                             "qwen4_head"};

inline constexpr const char* kVariants[]{"gemma_e",           "gemma_dense",         "gemma_experts",
                                         "qwen_dense",        "qwen_experts",        "qwen_ends_recurrent",
                                         "qwen_no_attention", "qwen_attention_only", "qwen_attention_only_experts",
                                         "qwen4_dense",       "qwen4_experts",       "llama"};

inline constexpr const char* kScaledVariants[]{"qwen_yarn", "llama_yarn", "llama_linear"};

// scripts/goldens/make_adapter_goldens.py records these. They have no greedy tokens, and their checkpoints have the
// adapter.
inline constexpr const char* kAdapterVariants[]{"llama_lora",        "qwen_lora",  "qwen_embedding_lora",
                                                "qwen_experts_lora", "gemma_lora", "gemma_experts_lora"};

const Golden& golden(const std::string& variant);

// The variant that an adapter was made for.
std::string adapted_variant(const std::string& adapter);
// Applies the adapter from a PEFT folder. `changes` is a JSON merge patch for its configuration.
Checkpoint with_adapter(Checkpoint model, const std::string& adapter, float scale = 1,
                        const std::string& changes = "{}");

}  // namespace weir
