// Hugging Face snapshots: config.json, safetensors, and the files around them.
#pragma once

#include <array>
#include <filesystem>

#include "formats/checkpoint.h"

namespace weir {

inline constexpr const char* kTokenizerFile = "tokenizer.json";
// Qwen4's own tokenizer is Python, and the usual files lie here.
inline constexpr const char* kCompatibleTokenizerFolder = "tokenizer-compat";
inline constexpr const char* kCompatibleTokenizerFile = "tokenizer-compat/tokenizer.json";
inline constexpr const char* kRotationFile = "hadamard_packing.json";
inline constexpr const char* kProcessorFile = "processor_config.json";
inline constexpr const char* kImageProcessorFile = "preprocessor_config.json";

// The architecture of a snapshot's towers. Their keys are those of config.json and of the processor's files, which
// start with "image_processor." for pictures.
inline constexpr const char* kSnapshotTowers = "snapshot";

// What a snapshot may hold beside config.json and the weights.
inline constexpr std::array kSnapshotExtras{
    "generation_config.json", kTokenizerFile, "tokenizer_config.json", "chat_template.jinja", "chat_template.json",
    kRotationFile, kProcessorFile, kImageProcessorFile, kCompatibleTokenizerFile,
    "tokenizer-compat/tokenizer_config.json", "tokenizer-compat/chat_template.jinja",
    // sentence-transformers'
    "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json",
    "2_Dense/config.json", "2_Dense/model.safetensors", "3_Dense/config.json", "3_Dense/model.safetensors"};

// Throws the LoadError that read_snapshot() would throw for this folder's config.json and extras. Needs no weights.
void check_snapshot_config(const std::filesystem::path& folder, Families families,
                           CheckpointPart part = CheckpointPart::model);

// Asked for its draft head or its towers, a model's snapshot has no tensors but theirs, under their stored names.
Checkpoint read_snapshot(const std::filesystem::path& folder, Families families,
                         CheckpointPart part = CheckpointPart::model);

}  // namespace weir
