#include "text/vocabulary.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {

void Vocabulary::add_merge(std::string_view pair) {
  const size_t space = pair.find(' ', 1);
  if (space == std::string_view::npos) throw LoadError("{}: merge {} is not a pair", source, quote(pair));
  merges.push_back(pair.substr(0, space));
  merges.push_back(pair.substr(space + 1));
}

void Vocabulary::add_merges_by_score(const std::vector<float>& scores) {
  constexpr size_t kLongestMerged = 1024;
  if (scores.size() != spellings.size())
    throw LoadError("{}: there are {} scores for {} tokens", source, scores.size(), spellings.size());
  boost::unordered_flat_set<std::string_view> known;
  std::vector<size_t> order;
  for (size_t token = 0; token < scores.size(); ++token) {
    if (kinds[token] != TokenKind::normal) continue;
    if (spellings[token].size() > kLongestMerged)
      throw LoadError("{}: token {} is longer than {} bytes", source, token, kLongestMerged);
    known.insert(spellings[token]);
    order.push_back(token);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t token) { return scores[token]; });
  for (const size_t token : order) {
    const std::string_view whole = spellings[token];
    for (size_t cut = 1; cut < whole.size(); ++cut) {
      if (!known.contains(whole.substr(0, cut)) || !known.contains(whole.substr(cut))) continue;
      merges.push_back(whole.substr(0, cut));
      merges.push_back(whole.substr(cut));
    }
  }
}

}  // namespace weir
