#include "engine/sampling/sampler.h"

#include <cmath>
#include <random>
#include <utility>

namespace weir {

// Each has a file in stages/.
MakeStage make_penalties, make_dry, make_truncation, make_infill;

namespace {

// The first kind changes single logits, and the second needs their order.
constexpr MakeStage* kAdjustments[]{make_penalties, make_dry};
constexpr MakeStage* kFilters[]{make_truncation, make_infill};

// SplitMix64's output function.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

double uniform_at(uint64_t seed, uint64_t position) {
  return static_cast<double>(scramble(scramble(seed) + (position + 1) * 0x9E3779B97F4A7C15) >> 11) * 0x1p-53;
}

}  // namespace

Sampler::Sampler(Sampling sampling, std::span<const Token> prompt)
    : sampling_(std::move(sampling)),
      seed_(sampling_.seed ? *sampling_.seed : std::random_device()()),
      history_(prompt.begin(), prompt.end()) {
  for (MakeStage* make : kAdjustments)
    if (auto stage = make(sampling_, prompt)) adjustments_.push_back(std::move(stage));
  for (MakeStage* make : kFilters)
    if (auto stage = make(sampling_, prompt)) filters_.push_back(std::move(stage));
}

float Sampler::narrow(Logits& logits) const {
  float floor = -kLargestFloat;
  for (const auto& stage : adjustments_) stage(history_, logits, floor);
  if (!adjustments_.empty()) logits.index();
  if (std::isinf(logits.greatest())) throw RequestError("logit_bias bans every token that may come next");
  for (const auto& stage : filters_) stage(history_, logits, floor);
  return floor;
}

Token Sampler::draw(const Logits& logits, float floor) const {
  if (sampling_.is_greedy()) return logits.likeliest();
  return logits.draw(floor, sampling_.temperature, uniform_at(seed_, history_.size()));
}

bool Sampler::takes_candidates() const {
  constexpr int kMostKept = 128;
  const Sampling& own = sampling_;
  return (own.is_greedy() || (own.top_k > 0 && own.top_k <= kMostKept)) && own.infill == nullptr &&
         std::min(own.repetition_penalty, own.recent.repetition_penalty) >= 1 &&
         std::min({own.presence_penalty, own.frequency_penalty, own.dry.multiplier}) >= 0 &&
         std::ranges::all_of(own.logit_bias, [](const auto& biased) { return biased.second <= 0; });
}

bool Sampler::is_settled_by(Logits& candidates) const {
  float floor = -kLargestFloat;
  for (const auto& stage : adjustments_) stage(history_, candidates, floor);
  return candidates.count_certain() >= (sampling_.is_greedy() ? 1 : sampling_.top_k);
}

Token Sampler::choose(Logits& logits) const { return draw(logits, narrow(logits)); }

TokenScore Sampler::choose_and_score(Logits& logits, int top) const {
  const float floor = narrow(logits);
  const Token token = draw(logits, floor);
  if (sampling_.is_greedy())
    return {.token = token, .rank = 1, .top = std::vector<TokenLogprob>(std::min(top, 1), {token, 0})};
  int candidates = 0;
  for (float& value : logits.values()) {
    value = value >= floor ? (value - logits.greatest()) / sampling_.temperature : kBannedLogit;
    candidates += value == kBannedLogit ? 0 : 1;
  }
  logits.index();
  return logits.score(token, std::min(top, candidates));
}

}  // namespace weir
