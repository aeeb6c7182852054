// All that weir asks of XGrammar. No other file includes its headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "chat/constraints/token_set.h"

namespace weir {

struct Lexicon;

struct GrammarSource {
  std::string text;  // XGrammar's EBNF, with a rule named `root`
  // Whether working out the tokens of every state in advance would take seconds. Each state's are then worked out when
  // a reply first reaches it.
  bool has_many_states = false;
};

// A position in a compiled grammar. A copy moves on its own.
class GrammarMatcher {
 public:
  GrammarMatcher(const GrammarMatcher& other);
  GrammarMatcher(GrammarMatcher&&) noexcept;
  GrammarMatcher& operator=(GrammarMatcher&&) noexcept;
  ~GrammarMatcher();

  // Replaces the set's members by the tokens that may come next.
  void fill(TokenSet& tokens);
  // These return false, and stay in place, if the grammar does not allow it.
  bool accept(Token token);
  bool accept_text(const std::string& text);
  bool is_complete() const;

 private:
  friend class GrammarCompiler;
  struct State;
  explicit GrammarMatcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Compiles grammars for one vocabulary, and keeps the most recently used. Any number of threads may use it.
class GrammarCompiler {
 public:
  static constexpr size_t kMostGrammars = 64;
  static constexpr size_t kMostBytes = size_t{128} << 20;

  // Sorts the vocabulary, which takes a while.
  explicit GrammarCompiler(const Lexicon& lexicon);
  ~GrammarCompiler();

  // A matcher at the grammar's start. Throws RequestError.
  GrammarMatcher compile(const GrammarSource& source);

  size_t cached_grammars() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

template <typename Number>
struct NumberRange {
  std::optional<Number> least;
  std::optional<Number> most;
};

// EBNF expressions for the JSON numbers in a range that is not empty. Fractions have at most six digits.
std::string integer_range_expression(const NumberRange<int64_t>& range);
std::string fraction_range_expression(const NumberRange<double>& range, bool excludes_least, bool excludes_most);

}  // namespace weir
