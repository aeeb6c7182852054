#include "engine/sampling/logits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "compute/backend.h"

namespace weir {
namespace {

constexpr size_t kLogitBlock = 128;
constexpr float kLowestLogit = std::numeric_limits<float>::lowest();

// The width that every 64-bit processor has. Compilers do not vectorise a maximum or a sum of floats on their own.
constexpr size_t kLogitLanes = 4;
using FloatLanes = float __attribute__((vector_size(16)));
using BitLanes = uint32_t __attribute__((vector_size(16)));

FloatLanes load_lanes(const float* values) {
  FloatLanes lanes;
  std::memcpy(&lanes, values, sizeof(lanes));
  return lanes;
}

FloatLanes greater_lanes(FloatLanes left, FloatLanes right) { return left > right ? left : right; }

// exp(x) for x <= 0, to a few units in the last place, and never less than exp(-80).
FloatLanes exp_lanes(FloatLanes x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  x = greater_lanes(x, FloatLanes{} - 80.0F);
  const FloatLanes shifted = x * 1.44269504F + kRounder;
  const FloatLanes power = shifted - kRounder;
  const FloatLanes rest = x - power * 0.693359375F + power * 2.12194440e-4F;  // ln 2 in two parts
  FloatLanes series = rest * (1.0F / 720) + 1.0F / 120;
  series = (((series * rest + 1.0F / 24) * rest + 1.0F / 6) * rest + 0.5F) * rest + 1.0F;
  series = series * rest + 1.0F;
  return std::bit_cast<FloatLanes>(std::bit_cast<BitLanes>(series) + (std::bit_cast<BitLanes>(shifted) << 23));
}

float nth_greatest(std::vector<float> values, int rank) {
  std::nth_element(values.begin(), values.begin() + rank - 1, values.end(), std::greater<>());
  return values[rank - 1];
}

// The index at which the running sum passes `target`, which is left holding its offset within that mass. Rounding can
// put the target past the end, and then it is the last index that has any mass.
size_t locate_mass(std::span<const float> masses, double& target) {
  size_t found = 0;
  for (size_t index = 0; index < masses.size(); ++index) {
    if (masses[index] == 0) continue;
    found = index;
    if (target < masses[index]) break;
    target -= masses[index];
  }
  return found;
}

}  // namespace

Logits::Logits(int vocabulary)
    : vocabulary_(vocabulary),
      values_(round_up(vocabulary_, kLogitBlock), -std::numeric_limits<float>::infinity()),
      block_maxima_(values_.size() / kLogitBlock) {}

std::span<float> Logits::whole_row() {
  candidates_.reset();
  return values();
}

bool Logits::take_candidates(std::span<const float> classes) {
  constexpr size_t kClassValues = size_t{2} * kClassCandidates;
  constexpr float kBanned = -std::numeric_limits<float>::infinity();
  if (!candidates_) std::ranges::fill(values_, kBanned);
  for (const Token token : candidates_.value_or(std::vector<Token>())) values_[token] = kBanned;
  std::vector<Token>& tokens = candidates_.emplace();

  bound_ = kBanned;
  for (size_t first = 0; first < classes.size(); first += kClassValues) {
    if (std::isnan(classes[first])) return false;
    bound_ = std::max(bound_, classes[first + kClassCandidates - 1]);
  }
  for (size_t first = 0; first < classes.size(); first += kClassValues) {
    for (size_t index = first; classes[index] > bound_; ++index)
      values_[tokens.emplace_back(static_cast<Token>(classes[index + kClassCandidates]))] = classes[index];
  }
  return true;
}

int Logits::count_certain() const {
  if (!candidates_) return static_cast<int>(vocabulary_);
  return static_cast<int>(std::ranges::count_if(*candidates_, [&](Token token) { return values_[token] > bound_; }));
}

bool Logits::index() {
  if (candidates_) {
    greatest_ = -std::numeric_limits<float>::infinity();
    std::ranges::fill(block_maxima_, greatest_);
    for (const Token token : *candidates_) {
      block_maxima_[token / kLogitBlock] = std::max(block_maxima_[token / kLogitBlock], values_[token]);
      greatest_ = std::max(greatest_, values_[token]);
    }
    return true;
  }
  // Adding one to an exponent of all ones carries into the sign.
  const auto carry = [](auto bits) { return (bits & 0x7F800000U) + 0x00800000U; };
  const size_t whole_blocks = vocabulary_ / kLogitBlock;
  BitLanes carries{};
  for (size_t block = 0; block < block_maxima_.size(); ++block) {
    const float* values = &values_[block * kLogitBlock];
    FloatLanes lanes = load_lanes(values);
    BitLanes own_carries{};
    for (size_t offset = 0; offset < kLogitBlock; offset += 2 * kLogitLanes) {
      const FloatLanes first = load_lanes(values + offset);
      const FloatLanes second = load_lanes(values + offset + kLogitLanes);
      lanes = greater_lanes(lanes, greater_lanes(first, second));
      own_carries |= carry(std::bit_cast<BitLanes>(first)) | carry(std::bit_cast<BitLanes>(second));
    }
    block_maxima_[block] = std::max({lanes[0], lanes[1], lanes[2], lanes[3]});
    if (block < whole_blocks) carries |= own_carries;
  }
  // The last block's padding is infinite.
  for (size_t token = whole_blocks * kLogitBlock; token < vocabulary_; ++token)
    carries[0] |= carry(std::bit_cast<uint32_t>(values_[token]));
  greatest_ = *std::max_element(block_maxima_.begin(), block_maxima_.end());
  return (carries[0] | carries[1] | carries[2] | carries[3]) >> 31 == 0;
}

template <typename Visit>
void Logits::for_each_at_least(float floor, const Visit& visit) const {
  for (size_t block = 0; block < block_maxima_.size(); ++block) {
    if (block_maxima_[block] < floor) continue;
    const size_t end = std::min((block + 1) * kLogitBlock, vocabulary_);
    for (size_t token = block * kLogitBlock; token < end; ++token) {
      if (values_[token] >= floor) visit(static_cast<Token>(token), values_[token]);
    }
  }
}

std::vector<float> Logits::values_at_least(float floor) const {
  std::vector<float> values;
  for_each_at_least(floor, [&](Token /*token*/, float value) { values.push_back(value); });
  return values;
}

Token Logits::likeliest() const {
  const size_t block = std::find(block_maxima_.begin(), block_maxima_.end(), greatest_) - block_maxima_.begin();
  const float* found = std::find(&values_[block * kLogitBlock], values_.data() + values_.size(), greatest_);
  return static_cast<Token>(found - values_.data());
}

float Logits::value_at_rank(int rank) const {
  // At least `rank` values reach the block maximum of that rank.
  const float floor =
      rank <= std::ssize(block_maxima_) ? nth_greatest(block_maxima_, rank) : -std::numeric_limits<float>::infinity();
  return nth_greatest(values_at_least(floor), rank);
}

float Logits::block_mass(size_t block, float floor, float sharpness) const {
  if (block_maxima_[block] < floor) return 0;
  FloatLanes sums{};
  for (size_t offset = 0; offset < kLogitBlock; offset += kLogitLanes) {
    const FloatLanes lanes = load_lanes(&values_[block * kLogitBlock + offset]);
    sums += lanes >= floor ? exp_lanes((lanes - greatest_) * sharpness) : FloatLanes{};
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

double Logits::total_mass(float floor) const {
  double total = 0;
  for (size_t block = 0; block < block_maxima_.size(); ++block) total += block_mass(block, floor, 1);
  return total;
}

float Logits::nucleus_floor(float share, float floor) const {
  const double total = total_mass(floor);
  // All the tokens below this bound together hold less than what the nucleus leaves out.
  const auto bound = static_cast<float>(greatest_ + std::log((1 - share) * total / static_cast<double>(vocabulary_)));
  std::vector<float> values = values_at_least(std::clamp(bound, floor, greatest_));

  // Selection by mass: halve the range that holds the nucleus's last token.
  double missing = share * total;
  auto first = values.begin();
  for (auto last = values.end(); last - first > 1;) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last, std::greater<>());
    const double mass =
        std::accumulate(first, middle, 0.0, [&](double sum, float value) { return sum + std::exp(value - greatest_); });
    if (mass >= missing) {
      last = middle;
    } else {
      missing -= mass;
      first = middle;
    }
  }
  return *first;
}

Token Logits::draw(float floor, float temperature, double uniform) const {
  const float sharpness = 1 / temperature;
  std::vector<float> block_masses(block_maxima_.size());
  for (size_t block = 0; block < block_masses.size(); ++block)
    block_masses[block] = block_mass(block, floor, sharpness);
  double target = uniform * std::accumulate(block_masses.begin(), block_masses.end(), 0.0);
  const size_t first = locate_mass(block_masses, target) * kLogitBlock;

  std::array<float, kLogitBlock> masses{};
  for (size_t offset = 0; offset < kLogitBlock; ++offset) {
    const float value = values_[first + offset];
    if (value >= floor) masses[offset] = exp_lanes(FloatLanes{} + (value - greatest_) * sharpness)[0];
  }
  return static_cast<Token>(first + locate_mass(masses, target));
}

TokenScore Logits::score(Token token, int top) const {
  const double log_total = greatest_ + std::log(total_mass(kLowestLogit));
  const float own = values_[token];
  TokenScore score{.token = token, .logprob = static_cast<float>(own - log_total), .rank = 1};
  for_each_at_least(own, [&](Token /*other*/, float value) { score.rank += value > own ? 1 : 0; });

  top = std::min(top, static_cast<int>(vocabulary_));
  if (top == 0) return score;
  std::vector<Token> best;
  for_each_at_least(value_at_rank(top), [&](Token other, float /*value*/) { best.push_back(other); });
  std::stable_sort(best.begin(), best.end(), [&](Token left, Token right) { return values_[left] > values_[right]; });
  best.resize(top);
  for (const Token other : best) score.top.push_back({other, static_cast<float>(values_[other] - log_total)});
  return score;
}

}  // namespace weir
