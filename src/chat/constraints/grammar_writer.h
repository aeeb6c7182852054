// Writes the grammar of the values that JSON schemas allow. It may allow fewer, but never one that is invalid.
//
// XGrammar's own converter cannot serve: it passes over keywords with a mere warning, and does not track keys that come
// in any order.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "chat/constraints/grammar.h"
#include "chat/constraints/schema.h"

namespace weir {

// An EBNF literal.
std::string grammar_literal(std::string_view text);

class GrammarWriter {
 public:
  static constexpr size_t kMostBytes = 512 << 10;
  // A maxLength from here on is not counted, which leaves such a string free to have escapes and line breaks.
  static constexpr double kUncountedLength = 32768;

  enum class Syntax {
    json,       // an answer
    tags,       // JSON inside a tagged parameter
    bare_keys,  // see CallSyntax
  };

  // A tagged value is a whole parameter, up to the end of its closing tag. If it is a string, it stands raw.
  enum class Place { nested, tagged };

  explicit GrammarWriter(Syntax syntax);

  // These return the name of a rule. What a strict schema cannot enforce throws RequestError, and what another cannot
  // is left free.
  std::string value(Schema& schema, const SchemaNode& node, Place place);
  std::string property_value(Schema& schema, const SchemaNode& node, const SchemaProperty& property, Place place);
  std::string add_rule(const std::string& expression);

  // A key with its colon.
  std::string key_text(const std::string& name) const;
  // Whether a string without escapes can hold it.
  static bool can_stand_raw(std::string_view text);

  bool is_full() const { return size_ > kMostBytes; }
  // Call it between schemas, whose references mean different things.
  void forget_references() { known_with_references_.clear(); }
  GrammarSource finish(const std::string& root) const;

 private:
  struct Known {
    std::string rule;
    int unfinished_at = -1;  // while its rule is being written, the depth in arrays and objects
  };

  std::string reserve_rule();
  void define(const std::string& rule, const std::string& expression);
  std::string child(Schema& schema, const nlohmann::ordered_json& raw, const std::string& path, Place place);

  std::string any_of(Schema& schema, const SchemaNode& node, Place place);
  std::string listed_values(Schema& schema, const SchemaNode& node, Place place) const;
  std::string typed_values(Schema& schema, const SchemaNode& node, Place place);
  std::string constant_text(const nlohmann::ordered_json& constant) const;
  std::string strings(Schema& schema, const SchemaNode& node, Place place);
  std::string arrays(Schema& schema, const SchemaNode& node);
  std::string objects(Schema& schema, const SchemaNode& node);
  std::string members_in_order(const std::vector<SchemaProperty>& properties, const std::vector<std::string>& members);
  std::string members_in_any_order(const std::vector<SchemaProperty>& properties,
                                   const std::vector<std::string>& members);

  Syntax syntax_;
  std::string text_;
  size_t size_ = 0;  // of the text, with repetitions written out
  size_t pattern_length_ = 0;
  int rules_ = 0;
  int depth_ = 0;       // of calls to value()
  int containers_ = 0;  // arrays and objects around the value being written
  std::map<std::string, Known> known_;
  std::map<std::string, Known> known_with_references_;
};

}  // namespace weir
