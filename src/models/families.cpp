#include "models/families.h"

#include "models/family.h"

namespace weir {

// Each has a folder here.
Family gemma4_family(), qwen35_family(), qwen4_family(), llama_family(), embedding_gemma_family(), bert_family();

Families families() {
  // Never destroyed, since a host may leave a model's threads running as it exits.
  static const std::array kAll = std::to_array<const FamilyFiles*>({
      new Family(gemma4_family()),
      new Family(qwen35_family()),
      new Family(qwen4_family()),
      new Family(llama_family()),
      new Family(embedding_gemma_family()),
      new Family(bert_family()),
  });
  return kAll;
}

}  // namespace weir
