// A model that reads whole passages, in which every token sees both ways, and gives one vector or one score for each.
// A passage's result depends on that passage alone, to the last bit.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/binder.h"
#include "models/encoders/encoder_pass.h"

namespace weir {

// Beside GGUF's keys, for what only a folder of sentence-transformers says.
inline constexpr const char* kDefaultPrompt = "weir.default_prompt";  // a string that goes before every text
inline constexpr const char* kSigmoidScores = "weir.sigmoid_scores";  // a bool

// As GGUF numbers them.
enum class Pooling { mean = 1, first = 2, last = 3, rank = 4 };

// A family's layers, bound to one checkpoint. -> [rows, width]
using EncoderLayers = std::function<Tensor(EncoderPass&)>;

// A matrix, with its bias if the checkpoint has one.
struct Dense {
  Dense(Binder& binder, const std::string& name, int rows, int columns, bool is_precise = false);

  Tensor run(Backend& ops, const Tensor& x) const { return biased(ops, ops.multiply(x, *matrix)); }
  Tensor biased(Backend& ops, Tensor product) const;

  std::unique_ptr<Matrix> matrix;
  Tensor bias;
};

struct EncoderFacts {
  bool is_reranker = false;
  int dimensions = 0;  // 1 for a reranker
  ModelFacts model;
};

class Encoder : Pinned {
 public:
  // The back end must outlive it. Throws LoadError.
  Encoder(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options);

  const EncoderFacts& facts() const { return facts_; }
  // -> [lengths.size(), dimensions], not normalised
  std::vector<float> run(const PassageRows& rows);

 private:
  void bind_head(Binder& binder);
  Tensor pool(const Tensor& x, std::span<const int> lengths) const;

  Backend& ops_;
  EncoderFacts facts_;
  EncoderLayers layers_;
  Pooling pooling_;
  std::vector<Dense> head_;
  bool has_sigmoid_;
  EncoderPass::Pages pages_;
};

// False for a model that generates. Throws LoadError for an unknown architecture.
bool is_encoder(const Checkpoint& checkpoint);
bool is_reranker(const Checkpoint& checkpoint);

}  // namespace weir
