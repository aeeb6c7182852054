// A loaded embedding model or reranker, on the CPU. Any number of threads may use it: each runs its own steps, and they
// take turns.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>

#include "engine/engine.h"
#include "engine/loading/weight_files.h"
#include "models/encoders/encoder.h"
#include "text/passages/passage_tokenizer.h"

namespace weir {

class Embedder : Pinned {
 public:
  // `checkpoint` is that of the options. The machine must outlive it. Throws LoadError.
  Embedder(Machine& machine, Checkpoint checkpoint, const EngineOptions& options);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const PassageTokenizer& tokenizer() const { return tokenizer_; }
  const EncoderFacts& facts() const { return encoder_->facts(); }
  const std::string& architecture() const { return architecture_; }
  const std::string& device() const { return device_; }
  // The most tokens of a passage.
  int context() const { return context_; }
  // Throws UnavailableError once a file has changed.
  void check_health() const { files_.check(); }

  // -> [passages, dimensions]. Each has from one token to context(). Throws RequestError for a token that the model
  // lacks, and CancelledError.
  std::vector<float> run(std::span<const Passage> passages) const;

 private:
  std::vector<float> run_step(const PassageRows& rows) const;

  Checkpoint checkpoint_;
  std::string architecture_ = checkpoint_.architecture();
  PassageTokenizer tokenizer_;
  mutable WeightFiles files_;
  Machine::Claim memory_;
  std::unique_ptr<Backend> backend_;
  std::string device_;
  mutable std::optional<Encoder> encoder_;
  int context_ = 0;

  mutable std::mutex mutex_;  // guards the next two
  mutable uint64_t tickets_ = 0;
  mutable uint64_t turn_ = 0;
  mutable std::condition_variable turned_;
};

}  // namespace weir
