#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "models/model.h"
#include "text/token.h"

namespace weir {

// Its logits are a hash of the whole sequence, carried in recurrent state, so any token that is fed twice, left out or
// given to another sequence changes them.
class FakeModel final : public Model {
 public:
  static constexpr int kVocabulary = 50;

  explicit FakeModel(Backend& backend) : backend_(backend) {}

  const ModelFacts& facts() const override { return facts_; }
  const StateSpec& state_spec() const override { return spec_; }
  const DraftHead* draft_head() const override { return nullptr; }

  Tensor forward(const Batch& batch) const override {
    batch.check_rows();
    batch.cache(spec_, cache_);
    if (before_forward) before_forward(batch);
    std::vector<uint32_t> hashes;
    const std::vector<RecurrentRun> runs = batch.recurrent(spec_, recurrent_);
    for (const RecurrentRun& run : runs) {
      uint32_t hash = batch.places[hashes.size()].slot == 0 ? 0 : hashes_.at(run.before);
      for (int row = 0; row < run.rows; ++row) {
        hash = next_hash(hash, batch.tokens[hashes.size()]);
        hashes.push_back(hash);
        for (const RecurrentFork& fork : run.forks)
          if (fork.rows == row + 1) hashes_[fork.state] = hash;
      }
      hashes_[run.after] = hash;
    }
    for (DraftedRun& drafted : batch.drafted) {
      drafted.retractions.emplace_back([this, hashes, first = drafted.first_row, after = runs[drafted.sequence].after](
                                           int kept) { hashes_[after] = hashes[first + kept - 1]; });
    }
    std::vector<float> hidden;
    hidden.reserve(batch.wanted.size());
    for (const int row : batch.wanted) {
      hidden.push_back(batch.tokens[row] == poisoned ? -1 : static_cast<float>(hashes[row]));
    }
    return backend_.write(hidden, 1);
  }

  Tensor logits(const Tensor& hidden) const override {
    projected_rows.push_back(hidden.rows);
    std::vector<float> hashes(hidden.rows);
    backend_.read(hidden, hashes);
    std::vector<float> values;
    for (const float hash : hashes) {
      std::vector<float> row = logits_of(static_cast<uint32_t>(std::fabs(hash)));
      if (hash < 0) row.back() = NAN;
      values.insert(values.end(), row.begin(), row.end());
    }
    return backend_.write(values, kVocabulary);
  }

  static std::vector<float> logits_after(std::span<const Token> tokens) {
    uint32_t hash = 0;
    for (const Token token : tokens) hash = next_hash(hash, token);
    return logits_of(hash);
  }

  Token poisoned = -1;  // the logits after this token hold a NaN
  std::function<void(const Batch&)> before_forward;
  mutable std::vector<int> projected_rows;  // of each call of logits()

 private:
  // Small enough for a float to hold.
  static uint32_t next_hash(uint32_t hash, Token token) { return (hash * 251 + token + 1) % 16'777'213; }

  static std::vector<float> logits_of(uint32_t hash) {
    std::minstd_rand random(hash);
    std::vector<float> row(kVocabulary);
    for (float& value : row) value = static_cast<float>(random() % 100'000) / 20'000;
    return row;
  }

  Backend& backend_;
  ModelFacts facts_{.width = 1, .vocabulary = kVocabulary};
  StateSpec spec_;
  CacheSlot cache_ = spec_.add_attention({.heads = 1, .head_size = 32}, 0);
  RecurrentSlot recurrent_ =
      spec_.add_recurrent({.key_heads = 1, .value_heads = 1, .key_size = 32, .value_size = 32, .taps = 2});
  mutable std::map<const Buffer*, uint32_t> hashes_;
};

}  // namespace weir
