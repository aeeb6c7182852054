// What a model's files say of it, without loading it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "formats/checkpoint.h"

namespace weir {

enum class ModelUse { generation, embedding, reranking };

struct ModelCard {
  ModelUse use = ModelUse::generation;
  std::string architecture;
  std::string weight_type;  // that most values have
  int64_t parameters = 0;
  uint64_t bytes = 0;
  int trained_context = 0;
  bool is_gguf = false;
  std::filesystem::file_time_type modified;
};

// Throws LoadError for an architecture that weir lacks.
ModelCard read_card(const Checkpoint& checkpoint);

}  // namespace weir
