// A model's files in one vocabulary, GGUF's: whatever the format, keys and tensors have the names and the values that
// llama.cpp's converter gives them today. Where the two differ:
//
// - Big matrices are never permuted. kGroupedValueHeads and kSplitRotaryPairs tell their order.
// - A snapshot's vocabulary stays in `tokenizer_file`. It has no "tokenizer.ggml.*" keys but kStopTokens and
//   kSuppressedTokens, and those that config.json gives: "tokenizer.ggml.bos_token_id" and ".eos_token_id".
// - A snapshot's block_count counts the main layers alone. Its draft head is a part of its own: see family_files.h.
// - Experts are one stack, either as "ffn_gate_up_exps" (gate rows first) or as "ffn_gate_exps" and "ffn_up_exps".
// - Other matrices that the converter has joined are split again: see gguf/conventions.h.
// - A tied output has no "output.weight".
// - The towers for pictures and sound are a part of their own, as the file spells them: see models/towers/spelling.h.
//
// Either format may hold "tokenizer.chat_template", and "general.sampling." + temp, top_k, top_p, min_p,
// penalty_repeat.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "compute/weights.h"
#include "formats/metadata.h"

namespace weir {

// A bool, false when absent. True: DeltaNet's value head j reads key head j / ratio. False: j % key_heads.
inline constexpr const char* kGroupedValueHeads = "weir.grouped_value_heads";
// A bool for "llama" alone, false when absent. True: rotary pairs are (i, i + head_size / 2). False: (2i, 2i + 1).
inline constexpr const char* kSplitRotaryPairs = "weir.split_rotary_pairs";
// A list: every id that a snapshot's config.json and generation_config.json name as an end of sequence.
inline constexpr const char* kStopTokens = "tokenizer.ggml.eos_token_ids";
// A list: ids that must never be sampled.
inline constexpr const char* kSuppressedTokens = "tokenizer.ggml.suppress_tokens";

// Gemma's largest table, or Qwen4's of n-grams, which llama.cpp's converter can put in a file of its own.
inline constexpr const char* kLayerEmbeddings = "per_layer_token_embd.weight";

struct Checkpoint {
  Metadata metadata;
  // A vector is one row, and a scalar one value. "ssm_conv1d.weight" is [channels, taps].
  std::map<std::string, WeightData, std::less<>> tensors;
  // A snapshot's tokenizer.json, beside its tokenizer_config.json. Empty if there is none, as for GGUF.
  std::filesystem::path tokenizer_file;

  // The file or folder, which errors start with.
  const std::string& source() const { return metadata.source(); }
  // Such as "gemma4". A GGUF file may say anything.
  std::string architecture() const { return metadata.get<std::string>("general.architecture"); }

  // Null if there is no such tensor.
  const WeightData* find(std::string_view name) const;
  // Throws LoadError if there is none.
  const WeightData& tensor(std::string_view name) const;
  // Also throws unless it is `count` matrices of [rows, columns].
  const WeightData& tensor(std::string_view name, int rows, int columns, int count = 1) const;
};

// A supplement is a GGUF file that adds to a model, such as an adapter.
enum class CheckpointPart { model, draft_head, towers, supplement };

struct FamilyFiles;
using Families = std::span<const FamilyFiles* const>;

// Maps a GGUF file (any shard stands for all), or a folder that holds a snapshot or one GGUF model. Throws LoadError.
Checkpoint read_checkpoint(const std::filesystem::path& path, Families families,
                           CheckpointPart part = CheckpointPart::model);

}  // namespace weir
