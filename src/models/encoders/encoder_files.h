// How the files of the encoders are spelt.
#pragma once

#include "formats/family_files.h"

namespace weir {

inline constexpr const char* kEmbeddingGemma = "gemma-embedding";
inline constexpr const char* kEmbeddingGemma2 = "gemma-embedding2";

// As in FamilyFiles.
std::optional<SnapshotTranslation> translate_bert(std::string_view type, const Metadata& file, CheckpointPart part);
std::optional<SnapshotTranslation> translate_embedding_gemma(std::string_view type, const Metadata& file,
                                                             CheckpointPart part);
void normalise_bert(Checkpoint& checkpoint);
void normalise_embedding_gemma(Checkpoint& checkpoint);

// Adds what a folder of sentence-transformers says beside its model: the pooling, dense layers, the longest text and
// the default prompt. Throws LoadError.
void add_sentence_modules(Checkpoint& checkpoint);

}  // namespace weir
