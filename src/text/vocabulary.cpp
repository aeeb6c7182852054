#include "text/vocabulary.h"

#include "base/error.h"
#include "base/utf8.h"

namespace weir {

void Vocabulary::add_merge(std::string_view pair) {
  const size_t space = pair.find(' ', 1);
  if (space == std::string_view::npos) throw LoadError("{}: merge {} is not a pair", source, quote(pair));
  merges.push_back(pair.substr(0, space));
  merges.push_back(pair.substr(space + 1));
}

}  // namespace weir
