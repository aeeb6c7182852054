// Samples a reply. With a limit of no tokens it takes the prompt's last row, so that the prompt is computed, and ends.
#include <algorithm>

#include "engine/consumers/consumer.h"
#include "engine/sampling/sampler.h"

namespace weir {
namespace {

class Generator final : public Consumer {
 public:
  Generator(Request& request, std::span<const Token> stop_tokens, MaskWorkshop& masks)
      : row_(request.prompt.size() - 1),
        remaining_(request.max_tokens),
        stop_tokens_(std::move(request.stop_tokens)),
        logprobs_(request.logprobs),
        scores_sampling_(request.scores_sampling),
        sampler_(std::move(request.sampling), request.prompt.tokens) {
    if (request.mask && remaining_ > 0) mask_.emplace(std::move(request.mask), masks);
    if (!request.ignore_eos) stop_tokens_.insert(stop_tokens_.end(), stop_tokens.begin(), stop_tokens.end());
  }

  void start() override {
    if (mask_) mask_->prepare(std::nullopt);
  }

  int next_row() const override { return row_; }
  bool await(std::chrono::microseconds patience) const override { return !mask_ || mask_->wait(patience); }
  bool takes_candidates() const override { return !mask_ && !logprobs_ && sampler_.takes_candidates(); }
  bool is_settled_by(Logits& candidates) const override { return sampler_.is_settled_by(candidates); }

  std::optional<Token> digest(Logits& logits) override {
    ++row_;
    has_digested_ = true;
    if (remaining_ == 0) return std::nullopt;
    chosen_ = choose(logits);
    chosen_->is_stop = std::find(stop_tokens_.begin(), stop_tokens_.end(), chosen_->token) != stop_tokens_.end();
    sampler_.accept(chosen_->token);
    return chosen_->token;
  }

  std::optional<FinishReason> report(const Listener& listener) override {
    if (!std::exchange(has_digested_, false)) return std::nullopt;
    if (!chosen_) return FinishReason::length;
    if (listener.on_token && !listener.on_token(*chosen_)) return FinishReason::cancelled;
    if (chosen_->is_stop) return FinishReason::stop;
    if (--remaining_ == 0) return FinishReason::length;
    if (mask_) mask_->prepare(chosen_->token);
    return std::nullopt;
  }

 private:
  GeneratedToken choose(Logits& logits) const {
    const std::optional<Logits> own = logprobs_ && !scores_sampling_ ? std::optional(logits) : std::nullopt;
    if (mask_ && mask_->apply(logits.values())) logits.index();
    if (!logprobs_) return {.token = sampler_.choose(logits)};
    const TokenScore score =
        own ? own->score(sampler_.choose(logits), *logprobs_) : sampler_.choose_and_score(logits, *logprobs_);
    return {.token = score.token, .score = score};
  }

  int row_;
  int remaining_;
  std::vector<Token> stop_tokens_;
  const std::optional<int> logprobs_;
  const bool scores_sampling_;
  Sampler sampler_;
  std::optional<BackgroundMask> mask_;
  bool has_digested_ = false;
  std::optional<GeneratedToken> chosen_;
};

}  // namespace

std::unique_ptr<Consumer> make_generator(Request& request, std::span<const Token> stop_tokens, MaskWorkshop& masks) {
  if (request.max_tokens == 0 && (!request.prefills || request.prompt_logprobs)) return nullptr;
  return std::make_unique<Generator>(request, stop_tokens, masks);
}

}  // namespace weir
