#include "chat/constraints/grammar.h"

#include <json_schema_converter.h>
#include <regex_converter.h>
#include <xgrammar/matcher.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "chat/constraints/lexicon.h"
#include "text/tokenizer.h"

namespace weir {
namespace {

xgrammar::TokenizerInfo index_vocabulary(const Lexicon& lexicon) {
  // Padded to whole words of a bitmask, whose spare bits XGrammar may otherwise set.
  std::vector<std::string> spellings(round_up(static_cast<size_t>(lexicon.tokenizer.size()), TokenSet::kWordBits));
  for (Token token = 0; token < lexicon.tokenizer.size(); ++token) spellings[token] = lexicon.grammar_bytes(token);
  // It gets no stop tokens: what follows a complete grammar is the mask's business.
  return {spellings, xgrammar::VocabType::RAW, std::nullopt, std::vector<int32_t>()};
}

// XGrammar's messages read "[time] file:line: message\n".
std::string_view without_origin(std::string_view message) {
  if (const size_t colon = message.find(": "); colon != std::string_view::npos) message.remove_prefix(colon + 2);
  return message.substr(0, std::min<size_t>(message.find('\n'), 300));
}

}  // namespace

struct GrammarMatcher::State {
  xgrammar::GrammarMatcher matcher;
};

GrammarMatcher::GrammarMatcher(std::unique_ptr<State> state) : state_(std::move(state)) {}
GrammarMatcher::GrammarMatcher(const GrammarMatcher& other) : state_(new State{other.state_->matcher.Fork()}) {}
GrammarMatcher::GrammarMatcher(GrammarMatcher&&) noexcept = default;
GrammarMatcher& GrammarMatcher::operator=(GrammarMatcher&&) noexcept = default;
GrammarMatcher::~GrammarMatcher() = default;

void GrammarMatcher::fill(TokenSet& tokens) {
  int64_t words = std::ssize(tokens.words());
  DLTensor tensor{.data = tokens.words().data(),
                  .device = {kDLCPU, 0},
                  .ndim = 1,
                  .dtype = xgrammar::GetBitmaskDLType(),
                  .shape = &words};
  state_->matcher.FillNextTokenBitmask(&tensor);
}

bool GrammarMatcher::accept(Token token) { return state_->matcher.AcceptToken(token); }

bool GrammarMatcher::accept_text(const std::string& text) { return state_->matcher.AcceptString(text); }

bool GrammarMatcher::is_complete() const { return state_->matcher.IsCompleted(); }

struct GrammarCompiler::Parts {
  struct Entry {
    std::string text;
    xgrammar::CompiledGrammar grammar;
  };

  std::optional<xgrammar::CompiledGrammar> recall(const std::string& text) {
    const std::lock_guard lock(mutex);
    const auto found =
        std::find_if(recent.begin(), recent.end(), [&](const Entry& entry) { return entry.text == text; });
    if (found == recent.end()) return std::nullopt;
    recent.splice(recent.begin(), recent, found);
    return found->grammar;
  }

  // Sizes are taken afresh, because a grammar with many states grows as it is used.
  void remember(Entry added) {
    const std::lock_guard lock(mutex);
    recent.push_front(std::move(added));
    auto entry = recent.begin();
    for (size_t count = 0, bytes = 0; entry != recent.end() && count < kMostGrammars; ++entry, ++count) {
      bytes += entry->text.size() + entry->grammar.MemorySizeBytes();
      if (bytes > kMostBytes) break;
    }
    recent.erase(entry, recent.end());
  }

  xgrammar::TokenizerInfo vocabulary;
  std::mutex mutex;
  std::list<Entry> recent;  // the latest first
};

GrammarCompiler::GrammarCompiler(const Lexicon& lexicon) : parts_(new Parts{index_vocabulary(lexicon)}) {}
GrammarCompiler::~GrammarCompiler() = default;

GrammarMatcher GrammarCompiler::compile(const GrammarSource& source) {
  std::optional<xgrammar::CompiledGrammar> grammar = parts_->recall(source.text);
  if (!grammar) {
    xgrammar::GrammarCompiler compiler(parts_->vocabulary, /*max_threads=*/1, /*cache_enabled=*/false,
                                       /*max_memory_bytes=*/-1, /*enable_dynamic_compilation=*/source.has_many_states);
    try {
      grammar = compiler.CompileGrammar(source.text);
    } catch (const std::runtime_error& error) {
      throw RequestError("the schema cannot be compiled: {}", without_origin(error.what()));
    }
    parts_->remember({source.text, *grammar});
  }
  return GrammarMatcher(std::make_unique<GrammarMatcher::State>(GrammarMatcher::State{*grammar}));
}

size_t GrammarCompiler::cached_grammars() const {
  const std::lock_guard lock(parts_->mutex);
  return parts_->recent.size();
}

std::string integer_range_expression(const NumberRange<int64_t>& range) {
  return xgrammar::RegexToEBNF(xgrammar::GenerateRangeRegex(range.least, range.most), /*with_rule_name=*/false);
}

std::string fraction_range_expression(const NumberRange<double>& range, bool excludes_least, bool excludes_most) {
  const std::string regex = xgrammar::GenerateFloatRangeRegex(range.least, range.most, excludes_least, excludes_most);
  return xgrammar::RegexToEBNF(regex, /*with_rule_name=*/false);
}

}  // namespace weir
