#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <string_view>
#include <utility>

namespace weir {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();

// Below it, all but exact ties have no chance anyway.
constexpr float kLeastTemperature = 1e-6F;

void require_within(std::string_view name, float value, float least, float most) {
  if (!(value >= least && value <= most)) throw RequestError("{} is {}, not in [{}, {}]", name, value, least, most);
}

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

void validate_sampling(const Sampling& sampling, int vocabulary) {
  require_within("temperature", sampling.temperature, 0, 1e6F);
  require_within("top_p", sampling.top_p, 0, 1);
  require_within("min_p", sampling.min_p, 0, 1);
  require_within("repetition_penalty", sampling.repetition_penalty, 0.001F, 1000);
  require_within("presence_penalty", sampling.presence_penalty, -1000, 1000);
  require_within("frequency_penalty", sampling.frequency_penalty, -1000, 1000);
  for (const auto& [token, bias] : sampling.logit_bias) {
    if (token < 0 || token >= vocabulary) {
      throw RequestError("logit_bias names token {}, but the vocabulary has {}", token, vocabulary);
    }
    if (!(bias <= kLargestFloat)) throw RequestError("logit_bias of token {} is {}", token, bias);
  }
}

Sampler::Sampler(Sampling sampling, std::span<const Token> prompt)
    : sampling_(std::move(sampling)),
      seed_(sampling_.seed ? *sampling_.seed : std::random_device()()),
      position_(prompt.size()),
      penalises_(sampling_.repetition_penalty != 1 || sampling_.presence_penalty != 0 ||
                 sampling_.frequency_penalty != 0) {
  if (sampling_.repetition_penalty == 1) return;
  for (const Token token : prompt) reply_counts_.try_emplace(token, 0);
}

void Sampler::adjust(Logits& logits) const {
  if (sampling_.logit_bias.empty() && reply_counts_.empty()) return;
  const std::span<float> values = logits.values();
  for (const auto& [token, bias] : sampling_.logit_bias) values[token] = std::min(values[token] + bias, kLargestFloat);
  for (const auto& [token, count] : reply_counts_) {
    float value = values[token];
    value = value > 0 ? value / sampling_.repetition_penalty : value * sampling_.repetition_penalty;
    if (count > 0) value -= sampling_.presence_penalty + sampling_.frequency_penalty * static_cast<float>(count);
    values[token] = std::min(value, kLargestFloat);
  }
  logits.index();
}

Token Sampler::choose(Logits& logits) const {
  adjust(logits);
  if (std::isinf(logits.greatest())) throw RequestError("logit_bias bans every token that may come next");
  if (sampling_.temperature < kLeastTemperature || sampling_.top_k == 1) return logits.likeliest();

  // Each filter raises a floor, so tokens that tie with the last one kept are kept too.
  float floor = -kLargestFloat;
  if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(logits.values())) {
    floor = std::max(floor, logits.value_at_rank(sampling_.top_k));
  }
  if (sampling_.top_p < 1) floor = logits.nucleus_floor(sampling_.top_p, floor);
  if (sampling_.min_p > 0) floor = std::max(floor, logits.greatest() + std::log(sampling_.min_p));
  return logits.draw(floor, sampling_.temperature, uniform_at(seed_, position_));
}

void Sampler::accept(Token token) {
  ++position_;
  if (penalises_) ++reply_counts_[token];
}

}  // namespace weir
