// Grouped-query attention with rotary positions, in the variations that the families use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/binder.h"
#include "models/indexer.h"
#include "models/pass.h"
#include "models/rotary.h"

namespace weir {

struct AttentionShape {
  int heads = 0;
  int key_value_heads = 0;
  Rotary rotary;  // has the head size
  float scale = 1;
  int window = 0;
  bool hides_first = false;     // no row sees slot 0; not with a window
  bool head_norms = false;      // weighted, on queries and keys
  bool value_norm = false;      // weightless
  bool keys_as_values = false;  // there is no value projection
  bool gated = false;           // each head's queries are followed by as many gates
  bool writes_last_state = false;
  IndexShape index = {};  // not with a window
};

class Attention {
 public:
  // With a cache of its own.
  Attention(Binder& binder, const std::string& block, const AttentionShape& shape, StateSpec& state);
  // Reads the owner's cache, and writes none.
  Attention(Binder& binder, const std::string& block, const AttentionShape& shape, const CacheSlot& owner);

  const CacheSlot& cache() const { return cache_; }

  // `input` is [rows, width] -> [rows left in the pass, width]
  Tensor run(Pass& pass, const Tensor& input) const;

 private:
  int head_size() const { return shape_.rotary.pairs.head_size; }
  void bind_queries(Binder& binder, const std::string& block);
  Tensor store_and_query(Pass& pass, const Tensor& input, const CacheView& cache) const;
  Tensor attend(Pass& pass, const Tensor& input, const Tensor& queries, const CacheView& cache) const;
  Tensor norm_heads(Pass& pass, const Tensor& heads, const std::optional<Norm>& norm, int count) const;

  AttentionShape shape_;
  CacheSlot cache_;
  std::unique_ptr<Matrix> query_;
  std::unique_ptr<Matrix> key_;    // null if the cache is borrowed
  std::unique_ptr<Matrix> value_;  // null then, and if keys serve as values
  std::unique_ptr<Matrix> output_;
  std::optional<Norm> query_norm_;
  std::optional<Norm> key_norm_;
  std::optional<Norm> value_norm_;
  std::optional<Indexer> indexer_;
};

}  // namespace weir
