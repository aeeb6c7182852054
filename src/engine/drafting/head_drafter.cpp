#include "engine/drafting/head_drafter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "models/model.h"
#include "text/tokenizer.h"

namespace weir {

HeadDrafter::HeadDrafter(Backend& backend, const DraftHead& head, Shortlist shortlist)
    : backend_(backend), head_(head), output_(head.output()), shortlist_(std::move(shortlist)) {}

std::unique_ptr<Drafter> HeadDrafter::make(Backend& backend, const Model& model, const Tokenizer& tokenizer) {
  std::vector<Token> markers;
  for (Token token = 0; token < tokenizer.size(); ++token)
    if (is_added(tokenizer.kind(token))) markers.push_back(token);
  return std::make_unique<HeadDrafter>(backend, *model.draft_head(), Shortlist(model.facts().vocabulary, markers));
}

DraftProspect HeadDrafter::prospect(std::span<const Token> /*context*/) const { return {.longest = kLongestDraft}; }

Drafts HeadDrafter::propose(std::span<const DraftRequest> requests, const Batch& batch) {
  Drafts drafts(requests.size());
  std::vector<Tensor> hidden;
  std::vector<std::vector<RowRange>> ranges;
  for (const DraftRequest& request : requests) {
    hidden.push_back(request.hidden);
    ranges.push_back(output_.is_the_models ? shortlist_.ranges(request.context)
                                           : std::vector<RowRange>{{0, output_.matrix->rows}});
  }

  for (int depth = 0;; ++depth) {
    Batch rows;
    rows.page_tables.resize(batch.page_tables.size());
    std::vector<size_t> owners;
    std::vector<Tensor> inputs;
    for (size_t index = 0; index < requests.size(); ++index) {
      const DraftRequest& request = requests[index];
      if (depth >= request.length) continue;
      const int row = static_cast<int>(owners.size());
      rows.tokens.push_back(depth == 0 ? request.context.back() : drafts[index].back());
      const RowPlace& newest = *std::find_if(batch.places.begin(), batch.places.end(),
                                             [&](const RowPlace& place) { return place.sequence == request.sequence; });
      rows.places.push_back({row, newest.slot + depth, newest.position + depth});
      rows.wanted.push_back(row);
      for (size_t group = 0; group < rows.page_tables.size(); ++group)
        rows.page_tables[group].push_back(batch.page_tables[group].at(request.sequence));
      owners.push_back(index);
      inputs.push_back(hidden[index]);
    }
    if (owners.empty()) return drafts;

    const Guess guess = head_.guess(rows, depth, backend_.join_rows(inputs));
    for (const int row : rows.wanted) {
      const size_t index = owners[row];
      const Tensor features = guess.features.slice_rows(row, 1);
      if (output_.centroids != nullptr) ranges[index] = best_centroids(features);
      drafts[index].push_back(likeliest(features, ranges[index]));
      hidden[index] = guess.hidden.slice_rows(row, 1);
    }
  }
}

std::vector<RowRange> HeadDrafter::best_centroids(const Tensor& features) const {
  std::vector<float> scores(output_.centroids->rows);
  backend_.read(backend_.multiply(features, *output_.centroids), scores);
  // A broken head may guess badly, but must not upset the ordering.
  std::replace_if(
      scores.begin(), scores.end(), [](float score) { return std::isnan(score); }, 0.0F);
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + output_.centroids_used, order.end(),
                    [&](int first, int second) { return scores[first] > scores[second]; });
  const int size = output_.matrix->rows / output_.centroids->rows;
  std::vector<RowRange> ranges(output_.centroids_used);
  for (size_t rank = 0; rank < ranges.size(); ++rank) ranges[rank] = {order[rank] * size, size};
  return ranges;
}

Token HeadDrafter::likeliest(const Tensor& features, std::span<const RowRange> ranges) {
  const Tensor logits = backend_.multiply_ranges(features, *output_.matrix, ranges);
  logits_.resize(logits.columns);
  backend_.read(logits, logits_);
  int best = ranges.front().first;
  float greatest = -std::numeric_limits<float>::infinity();
  const float* logit = logits_.data();
  for (const RowRange& range : ranges) {
    for (int row = range.first; row < range.first + range.count; ++row, ++logit) {
      if (!(*logit > greatest)) continue;
      greatest = *logit;
      best = row;
    }
  }
  return output_.tokens.empty() ? best : output_.tokens[best];
}

}  // namespace weir
