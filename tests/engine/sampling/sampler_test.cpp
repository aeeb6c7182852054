#include "engine/sampling/sampler.h"
#include "compute/backend.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace weir {
namespace {

Logits indexed_logits(const std::vector<float>& values) {
  Logits logits(static_cast<int>(values.size()));
  std::copy(values.begin(), values.end(), logits.values().begin());
  logits.index();
  return logits;
}

std::vector<float> random_logits(int size, float spread) {
  std::mt19937 random(size);
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> values(size);
  for (float& value : values) value = normal(random);
  return values;
}

std::vector<Token> likeliest_first(const std::vector<float>& values) {
  std::vector<Token> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Token left, Token right) { return values[left] > values[right]; });
  return order;
}

// The definition, by a full sort.
std::vector<double> sampling_probabilities(const std::vector<float>& values, const Sampling& sampling) {
  std::vector<Token> kept = likeliest_first(values);
  if (sampling.top_k > 0) kept.resize(std::min<size_t>(sampling.top_k, kept.size()));
  const auto odds = [&](Token token) { return std::exp(static_cast<double>(values[token]) - values[kept[0]]); };
  double total = 0;
  for (const Token token : kept) total += odds(token);

  std::vector<double> probabilities(values.size());
  double before = 0;
  for (const Token token : kept) {
    if ((before > 0 && before >= sampling.top_p * total) || odds(token) < sampling.min_p) break;
    before += odds(token);
    probabilities[token] = std::pow(odds(token), 1 / sampling.temperature);
  }
  const double sum = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  for (double& probability : probabilities) probability /= sum;
  return probabilities;
}

Token greedy_choice(const std::vector<float>& values, Sampling sampling, const std::vector<Token>& prompt,
                    const std::vector<Token>& reply) {
  sampling.temperature = 0;
  Sampler sampler(std::move(sampling), prompt);
  for (const Token token : reply) sampler.accept(token);
  Logits logits = indexed_logits(values);
  return sampler.choose(logits);
}

TEST(Logits, QueriesEqualAFullSort) {
  for (const int size : {1, 5, 128, 129, 3001}) {
    for (const float spread : {0.1F, 3.0F, 40.0F}) {
      const std::vector<float> values = random_logits(size, spread);
      const std::vector<Token> order = likeliest_first(values);
      const Logits logits = indexed_logits(values);
      EXPECT_EQ(logits.likeliest(), order[0]);
      double total = 0;
      for (const float value : values) total += std::exp(static_cast<double>(value));

      for (const int rank : {1, std::min(size, 20), size}) {
        const Token token = order[rank - 1];
        EXPECT_EQ(logits.value_at_rank(rank), values[token]);
        const TokenScore score = logits.score(token, rank);
        EXPECT_EQ(score.rank, rank);
        EXPECT_NEAR(score.logprob, values[token] - std::log(total), 1e-6 * (1 + std::fabs(score.logprob)));
        ASSERT_EQ(score.top.size(), rank);
        for (int index = 0; index < rank; ++index) EXPECT_EQ(score.top[index].token, order[index]);
      }
      for (const float share : {0.0F, 0.3F, 0.95F}) {
        const std::vector<double> kept = sampling_probabilities(values, {.top_p = share});
        const auto count = size - std::count(kept.begin(), kept.end(), 0.0);
        EXPECT_EQ(logits.nucleus_floor(share, -1e30F), values[order[count - 1]]);
      }
    }
  }
}

TEST(Logits, TiesGoToTheLowestId) {
  std::vector<float> values(300, -1);
  values[130] = values[131] = values[299] = 2;
  EXPECT_EQ(indexed_logits(values).likeliest(), 130);
  EXPECT_EQ(indexed_logits(values).score(299, 2).top[1].token, 131);
}

TEST(Logits, FindsEveryValueThatIsNotFinite) {
  EXPECT_TRUE(indexed_logits({3e38F, -3e38F, 0}).index());
  for (const float bad : {NAN, -NAN, INFINITY, -INFINITY}) {
    for (const int place : {0, 127, 130}) {
      Logits logits = indexed_logits(std::vector<float>(131));
      logits.values()[place] = bad;
      EXPECT_FALSE(logits.index());
    }
  }
}

TEST(Sampler, DrawsFromTheDefinedDistribution) {
  constexpr int kDraws = 3000;
  const std::vector<float> values = random_logits(200, 2);
  const std::vector<Sampling> settings{{},
                                       {.temperature = 0.5F},
                                       {.temperature = 3, .top_k = 5},
                                       {.temperature = 2, .top_p = 0.6F},
                                       {.temperature = 2, .top_k = 12, .top_p = 0.7F},
                                       {.temperature = 2, .top_k = 999, .min_p = 0.1F}};
  for (Sampling sampling : settings) {
    sampling.seed = 5;
    Sampler sampler(sampling, {});
    Logits logits = indexed_logits(values);
    std::vector<int> counts(values.size());
    for (int draw = 0; draw < kDraws; ++draw) {
      const Token token = sampler.choose(logits);
      sampler.accept(token);
      ++counts.at(token);
    }
    const std::vector<double> probabilities = sampling_probabilities(values, sampling);
    for (size_t token = 0; token < values.size(); ++token) {
      const double mean = kDraws * probabilities[token];
      EXPECT_NEAR(counts[token], mean, mean == 0 ? 0 : 2 + 4 * std::sqrt(mean)) << token;
    }
  }
}

// As Backend::candidates() describes them.
std::vector<float> candidates_of(const std::vector<float>& values, size_t classes) {
  std::vector<float> candidates;
  for (size_t own = 0; own < classes; ++own) {
    std::vector<std::pair<float, float>> sorted;
    for (size_t token = own; token < values.size(); token += classes) sorted.emplace_back(values[token], token);
    std::ranges::sort(sorted, std::greater());
    for (int rank = 0; rank < kClassCandidates; ++rank) candidates.push_back(sorted[rank].first);
    for (int rank = 0; rank < kClassCandidates; ++rank) candidates.push_back(sorted[rank].second);
  }
  return candidates;
}

TEST(Sampler, CandidatesGiveTheTokenOfTheWholeRowOrAskForIt) {
  constexpr int kVocabulary = 1000;
  std::mt19937 random(1);
  Logits whole(kVocabulary);
  Logits few(kVocabulary);
  int settled = 0;
  constexpr int kRounds = 600;
  for (int round = 0; round < kRounds; ++round) {
    // Coarse, so that some tie.
    std::vector<float> values(kVocabulary);
    for (float& value : values) value = std::round(16 * std::normal_distribution<float>()(random)) / 8;
    std::vector<Token> prompt(300);
    for (Token& token : prompt) token = static_cast<Token>(random() % kVocabulary);
    const Token best = static_cast<Token>(std::ranges::max_element(values) - values.begin());
    const Sampler sampler({.top_k = 1 + round % 40,
                           .top_p = round % 2 == 0 ? 1 : 0.9F,
                           .min_p = round % 5 == 0 ? 0.3F : 0,
                           .repetition_penalty = round % 3 == 0 ? 1.5F : 1,
                           .logit_bias = {{best, round % 7 == 0 ? -INFINITY : 0}},
                           .seed = round},
                          prompt);
    ASSERT_TRUE(sampler.takes_candidates());
    const std::vector<float> candidates = candidates_of(values, 32);
    ASSERT_TRUE(few.take_candidates(candidates));
    if (!sampler.is_settled_by(few)) {
      std::ranges::copy(values, few.whole_row().begin());
      continue;
    }
    ++settled;
    std::ranges::copy(values, whole.whole_row().begin());
    ASSERT_TRUE(few.take_candidates(candidates) && few.index() && whole.index());
    ASSERT_EQ(sampler.choose(few), sampler.choose(whole)) << round;
  }
  EXPECT_GT(settled, kRounds / 3);
  EXPECT_LT(settled, kRounds);
  EXPECT_FALSE(few.take_candidates(std::vector<float>(size_t{2} * kClassCandidates, NAN)));
}

TEST(Sampler, WantsWholeRowsWhereAnyTokenMayWin) {
  for (const Sampling& sampling :
       {Sampling{}, Sampling{.top_k = 5, .repetition_penalty = 0.9F}, Sampling{.top_k = 5, .presence_penalty = -1},
        Sampling{.top_k = 5, .logit_bias = {{3, 1}}}})
    EXPECT_FALSE(Sampler(sampling, {}).takes_candidates());
}

TEST(Sampler, RandomNumbersFollowFromSeedAndPosition) {
  Logits logits = indexed_logits(std::vector<float>(5000));
  Sampler advanced({.seed = 1}, std::vector<Token>{4});
  advanced.accept(9);
  const std::vector<Token> prompt{7, 7};
  EXPECT_EQ(advanced.choose(logits), Sampler({.seed = 1}, prompt).choose(logits));
  EXPECT_NE(advanced.choose(logits), Sampler({.seed = 2}, prompt).choose(logits));
}

TEST(Sampler, RepetitionPenaltyCoversPromptAndReply) {
  EXPECT_EQ(greedy_choice({4, 3.5F, 2.5F}, {.repetition_penalty = 2}, {0}, {1}), 2);
  EXPECT_EQ(greedy_choice({-1, -1.5F}, {.repetition_penalty = 2}, {0}, {}), 1);
  EXPECT_EQ(greedy_choice({4, 1.5F}, {.repetition_penalty = 2}, {0, 0}, {0}), 0);
}

TEST(Sampler, PresenceAndFrequencyPenaltiesCoverTheReply) {
  EXPECT_EQ(greedy_choice({4, 3}, {.presence_penalty = 1.5F, .frequency_penalty = 2}, {0}, {}), 0);
  EXPECT_EQ(greedy_choice({4, 3}, {.presence_penalty = 1.5F}, {}, {0}), 1);
  EXPECT_EQ(greedy_choice({4, 3}, {.presence_penalty = 0.6F}, {}, {0, 0}), 0);
  EXPECT_EQ(greedy_choice({4, 3}, {.frequency_penalty = 0.6F}, {}, {0, 0}), 1);
}

TEST(Sampler, BannedTokensAreNeverDrawn) {
  Sampler sampler({.temperature = 1000, .top_k = 2, .top_p = 0.99F, .logit_bias = {{0, -INFINITY}, {2, -INFINITY}}},
                  {});
  for (int draw = 0; draw < 100; ++draw) {
    Logits logits = indexed_logits({9, -9, 9});
    ASSERT_EQ(sampler.choose(logits), 1);
    sampler.accept(1);
  }
  EXPECT_THROW(greedy_choice({1}, {.logit_bias = {{0, -INFINITY}}}, {}, {}), RequestError);
}

}  // namespace
}  // namespace weir
