#include "engine/quality.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/loading/model_loader.h"
#include "formats/checkpoint.h"
#include "models/model.h"
#include "state/state_pool.h"

namespace weir {
namespace {

// A step's two sets of logits take 256 MiB at Gemma's vocabulary.
constexpr int kQualityChunk = 128;

double log_sum_of_exponentials(std::span<const float> logits) {
  const float peak = *std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  return peak + std::log(total);
}

std::vector<float> read_whole(Backend& backend, const Tensor& tensor) {
  std::vector<float> values(static_cast<size_t>(tensor.rows) * tensor.columns);
  backend.read(tensor, values);
  return values;
}

// Calls `visit(hidden, next)` with rows and the tokens that they should predict.
template <typename Visit>
void for_each_scored_step(Backend& backend, const Model& model, const TextPiece& piece, const Visit& visit) {
  const std::span<const Token> tokens = piece.tokens;
  const int length = static_cast<int>(tokens.size()) - 1;
  const StateSpec& spec = model.state_spec();
  StatePool pool(backend, spec, spec.bytes_for({.context = length, .chunk = kQualityChunk}));
  Sequence sequence;
  for (int first = 0; first < length; first += kQualityChunk) {
    const int end = std::min(first + kQualityChunk, length);
    const int wanted = std::clamp(end - (length - piece.scored), 0, end - first);
    const Extension extension{&sequence, tokens.subspan(first, end - first), wanted};
    Step step = pool.reserve({&extension, 1});
    const Tensor hidden = model.forward(step.batch());
    if (wanted > 0) visit(hidden, tokens.subspan(end + 1 - wanted, wanted));
    step.commit();
  }
}

}  // namespace

void QualityTally::add(std::span<const float> reference, std::span<const float> found, Token next) {
  const double reference_norm = log_sum_of_exponentials(reference);
  const double found_norm = log_sum_of_exponentials(found);
  double divergence = 0;
  for (size_t token = 0; token < reference.size(); ++token) {
    const double logprob = reference[token] - reference_norm;
    divergence += std::exp(static_cast<float>(logprob)) * (logprob - (found[token] - found_norm));
  }
  if (!std::isfinite(divergence)) throw Error("the model's logits are not finite");
  divergences_.push_back(std::max(divergence, 0.0));
  surprise_ += found_norm - found[next];
  const auto likeliest = [](std::span<const float> row) {
    return std::max_element(row.begin(), row.end()) - row.begin();
  };
  agreements_ += likeliest(reference) == likeliest(found) ? 1 : 0;
}

CacheQuality QualityTally::result() const {
  std::vector<double> sorted = divergences_;
  std::sort(sorted.begin(), sorted.end());
  const auto count = static_cast<double>(sorted.size());
  return {.scored_tokens = static_cast<int>(sorted.size()),
          .perplexity = std::exp(surprise_ / count),
          .mean_divergence = std::accumulate(sorted.begin(), sorted.end(), 0.0) / count,
          .divergence_99 = sorted[divide_up<size_t>(99 * sorted.size(), 100) - 1],
          .top_agreement = agreements_ / count};
}

QualityMeter::QualityMeter(Machine& machine, const Checkpoint& checkpoint, const QualitySettings& settings,
                           std::vector<TextPiece> pieces)
    : machine_(machine), checkpoint_(checkpoint), settings_(settings), pieces_(std::move(pieces)) {
  reference_ = measure({});
}

CacheQuality QualityMeter::measure(const CacheChoice& choice) {
  int longest = 0;
  for (const TextPiece& piece : pieces_) longest = std::max(longest, static_cast<int>(piece.tokens.size()));
  ModelLoader loader(machine_, checkpoint_,
                     {.model = ModelOptions{.weights = settings_.weights, .cache = choice},
                      .device = settings_.device,
                      .workload = {.context = longest, .chunk = kQualityChunk},
                      .logit_rows = 2 * kQualityChunk});
  const ModelFacts facts = loader.facts();
  for (const TextPiece& piece : pieces_) {
    if (*std::max_element(piece.tokens.begin(), piece.tokens.end()) >= facts.vocabulary)
      throw LoadError("{}: the tokenizer has more tokens than the model's {}", checkpoint_.source(), facts.vocabulary);
  }
  if (longest > facts.trained_context)
    throw RequestError("a piece has {} tokens, but the model was trained on {}; lower {}", longest,
                       facts.trained_context, option::kContext);
  const PlacedModel placed = std::move(loader).load();
  Backend* const backend = placed.backend.get();
  const Model* const model = placed.model.get();
  // Every run is on the device of the first.
  settings_.device.pin_to(placed.gpus);

  QualityTally tally;
  size_t step = 0;
  for (const TextPiece& piece : pieces_) {
    for_each_scored_step(*backend, *model, piece, [&](const Tensor& hidden, std::span<const Token> next) {
      // The first run is the reference.
      if (step == reference_rows_.size()) reference_rows_.push_back(read_whole(*backend, hidden));
      const std::vector<float> reference =
          read_whole(*backend, model->logits(backend->write(reference_rows_[step++], hidden.columns)));
      const std::vector<float> found = read_whole(*backend, model->logits(hidden));
      const size_t size = facts.vocabulary;
      for (size_t row = 0; row < next.size(); ++row)
        tally.add(std::span(reference).subspan(row * size, size), std::span(found).subspan(row * size, size),
                  next[row]);
    });
  }
  CacheQuality quality = tally.result();
  quality.bytes_per_token = model->state_spec().bytes_per_token();
  for (const PageGroup& group : model->state_spec().page_groups())
    quality.window_bytes += group.page_bytes * divide_up(group.window, kPageTokens);
  return quality;
}

}  // namespace weir
