#include "engine/drafting/shortlist.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"

namespace weir {
namespace {

// Tokens are chosen in blocks, which a back end can read as they lie.
constexpr int kListedTogether = 32;
constexpr size_t kRecentTokens = 8192;

}  // namespace

Shortlist::Shortlist(int vocabulary, std::span<const Token> always, int size)
    : vocabulary_(vocabulary),
      blocks_kept_(divide_up(std::min(size, vocabulary), kListedTogether)),
      priors_(divide_up(vocabulary, kListedTogether)) {
  for (size_t block = 0; block < priors_.size(); ++block) priors_[block] = 100.0F / static_cast<float>(block + 1);
  for (const Token token : always) priors_[token / kListedTogether] = std::numeric_limits<float>::infinity();
}

std::vector<RowRange> Shortlist::ranges(std::span<const Token> context) const {
  std::vector<float> scores = priors_;
  for (const Token token : context.last(std::min(context.size(), kRecentTokens))) ++scores[token / kListedTogether];

  std::vector<int> blocks(scores.size());
  std::iota(blocks.begin(), blocks.end(), 0);
  std::nth_element(blocks.begin(), blocks.begin() + blocks_kept_, blocks.end(),
                   [&](int first, int second) { return scores[first] > scores[second]; });
  blocks.resize(blocks_kept_);
  std::sort(blocks.begin(), blocks.end());

  std::vector<RowRange> ranges;
  for (const int block : blocks) {
    const int first = block * kListedTogether;
    if (ranges.empty() || ranges.back().first + ranges.back().count != first) ranges.push_back({first, 0});
    ranges.back().count += std::min(kListedTogether, vocabulary_ - first);
  }
  return ranges;
}

}  // namespace weir
