#include "chat/constraints/grammar_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "chat/constraints/lexicon.h"
#include "chat/constraints/pattern.h"

namespace weir {
namespace {

using WriterJson = nlohmann::ordered_json;
using Place = GrammarWriter::Place;

// Any order takes a rule for each subset of the keys.
constexpr size_t kMostUnorderedKeys = 5;
// Up to these, XGrammar works out every state in about a second.
constexpr size_t kFewStatesBytes = 64 << 10;
constexpr size_t kFewStatesPatternLength = 32;
// XGrammar writes a repetition out up to this count.
constexpr int64_t kUnrolledRepetitions = 128;

constexpr std::string_view kSharedRules = R"ebnf(
null ::= "null"
boolean ::= "true" | "false"
integer ::= "0" | "-"? [1-9] [0-9]{0,18}
number ::= "-"? ("0" | [1-9] [0-9]{0,18}) ("." [0-9]{1,20})? ([eE] [+\-]? [0-9]{1,2})?
comma ::= "," space
open_array ::= "[" space
close_array ::= space "]"
open_object ::= "{" space
close_object ::= space "}"
array ::= "[]" | open_array any (comma any)* close_array
member ::= key ":" space any
object ::= "{}" | open_object member (comma member)* close_object
any ::= null | boolean | number | string | array | object
)ebnf";

// A surrogate must come in a pair.
constexpr std::string_view kJsonRules = R"ebnf(
space ::= "" | " " | "\n" | "\n" [ \t]{1,32}
hex ::= [0-9a-fA-F]
escape ::= ["\\/bfnrt] | "u" ([0-9a-cA-CefEF] hex | [dD] [0-7]) hex hex
  | "u" [dD] [89abAB] hex hex "\\u" [dD] [c-fC-F] hex hex
string_rest ::= "\"" | [^\u0000-\u001f"\\] string_rest | "\\" escape string_rest
string ::= "\"" string_rest
key ::= string
raw_text ::= TagDispatch(excludes=("</parameter>", "<parameter="), loop_after_dispatch=false)
close_tag ::= "\n</parameter>"
raw ::= raw_text close_tag
)ebnf";

constexpr std::string_view kBareKeyRules = R"ebnf(
space ::= ""
string_rest ::= "\u0001" | [^\u0001] string_rest
string ::= "\u0001" string_rest
key ::= [A-Za-z0-9_] [A-Za-z0-9_.\-]* | string
)ebnf";

std::string either(const std::vector<std::string>& expressions) {
  return fmt::to_string(fmt::join(expressions, " | "));
}

std::string repetition(int64_t least, std::optional<int64_t> most) {
  return most ? fmt::format("{{{},{}}}", least, *most) : fmt::format("{{{},}}", least);
}

std::optional<double> number_at(const SchemaNode& node, const char* keyword) {
  const WriterJson* number = node.find(keyword);
  return number ? std::optional(number->get<double>()) : std::nullopt;
}

// A lower maximum is as valid, and a billion is beyond any reply.
NumberRange<int64_t> count_range(const Schema& schema, const SchemaNode& node, const char* least, const char* most) {
  constexpr double kMostCount = 1e9;
  const double lower = std::ceil(std::max(number_at(node, least).value_or(0), 0.0));
  const double upper = std::floor(std::min(number_at(node, most).value_or(kMostCount), kMostCount));
  if (lower > upper) schema.refuse(node, node.find(least) ? least : most, "leaves no valid value");
  NumberRange<int64_t> range{.least = static_cast<int64_t>(lower)};
  if (node.find(most)) range.most = static_cast<int64_t>(upper);
  return range;
}

struct NumberBound {
  const char* keyword;
  std::optional<double> value;
  bool is_exclusive = false;
};

// `sign` is 1 for a minimum and -1 for a maximum. A bound that lets in more than a double counts exactly is drawn in.
NumberBound number_bound(const Schema& schema, const SchemaNode& node, const char* inclusive, const char* exclusive,
                         double sign) {
  constexpr double kLargestExact = 0x1p53 - 1;
  NumberBound bound{inclusive, number_at(node, inclusive)};
  const std::optional<double> excluded = number_at(node, exclusive);
  if (excluded && (!bound.value || *excluded * sign >= *bound.value * sign)) bound = {exclusive, excluded, true};
  if (bound.value && *bound.value * sign > kLargestExact) schema.refuse(node, bound.keyword, "is beyond 2^53");
  if (bound.value && *bound.value * sign < -kLargestExact) bound = {bound.keyword, -kLargestExact * sign, false};
  return bound;
}

std::string number_values(const Schema& schema, const SchemaNode& node, bool are_whole) {
  const NumberBound least = number_bound(schema, node, "minimum", "exclusiveMinimum", 1);
  const NumberBound most = number_bound(schema, node, "maximum", "exclusiveMaximum", -1);
  if (!least.value && !most.value) return are_whole ? "integer" : "number";

  // The first and the last multiple of 1 / scale.
  const double scale = are_whole ? 1 : 1e6;
  const double lower = least.value.value_or(-HUGE_VAL) * scale;
  const double upper = most.value.value_or(HUGE_VAL) * scale;
  const double first = least.is_exclusive ? std::floor(lower) + 1 : std::ceil(lower);
  const double last = most.is_exclusive ? std::ceil(upper) - 1 : std::floor(upper);
  if (first > last) {
    schema.refuse(node, least.keyword, fmt::format("and `{}` leave no value that can be written", most.keyword));
  }
  if (!are_whole) return fraction_range_expression({least.value, most.value}, least.is_exclusive, most.is_exclusive);
  NumberRange<int64_t> range;
  if (least.value) range.least = static_cast<int64_t>(first);
  if (most.value) range.most = static_cast<int64_t>(last);
  return integer_range_expression(range);
}

// Without `type`, the other keywords tell what is meant.
unsigned intended_types(const SchemaNode& node) {
  if (node.find("type")) return node.types();
  unsigned types = 0;
  const auto imply = [&](unsigned type, std::initializer_list<const char*> keywords) {
    for (const char* keyword : keywords) types |= node.find(keyword) ? type : 0;
  };
  imply(kObjectType, {"properties", "required", "additionalProperties"});
  imply(kArrayType, {"items", "prefixItems", "minItems", "maxItems"});
  imply(kStringType, {"pattern", "format", "minLength", "maxLength"});
  imply(kIntegerType | kFractionType, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"});
  return types;
}

std::string any_value_rule(Place place) { return place == Place::tagged ? "raw" : "any"; }

bool all_strings_stand_raw(const WriterJson& value) {
  if (value.is_string()) return GrammarWriter::can_stand_raw(value.get_ref<const std::string&>());
  if (!value.is_structured()) return true;
  for (const auto& member : value.items()) {
    if (!GrammarWriter::can_stand_raw(member.key()) || !all_strings_stand_raw(member.value())) return false;
  }
  return true;
}

}  // namespace

std::string grammar_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') literal += '\\';
    const auto code = static_cast<unsigned char>(byte);
    literal += code < 0x20 ? fmt::format("\\u{:04x}", code) : std::string(1, byte);
  }
  return literal + '"';
}

GrammarWriter::GrammarWriter(Syntax syntax) : syntax_(syntax), text_(kSharedRules) {
  text_ += syntax == Syntax::bare_keys ? kBareKeyRules : kJsonRules;
}

bool GrammarWriter::can_stand_raw(std::string_view text) {
  const std::string_view breakers[] = {{"\0", 1},     kQuoteByte,     kQuoteToken,    "</parameter>",
                                       "<parameter=", "</tool_call>", "<tool_call|>", "<|tool_response>"};
  return std::all_of(std::begin(breakers), std::end(breakers),
                     [text](std::string_view breaker) { return text.find(breaker) == std::string_view::npos; });
}

std::string GrammarWriter::reserve_rule() { return fmt::format("r{}", rules_++); }

void GrammarWriter::define(const std::string& rule, const std::string& expression) {
  text_ += fmt::format("{} ::= {}\n", rule, expression);
  size_ += rule.size() + expression.size() + 6;
}

std::string GrammarWriter::add_rule(const std::string& expression) {
  std::string rule = reserve_rule();
  define(rule, expression);
  return rule;
}

GrammarSource GrammarWriter::finish(const std::string& root) const {
  if (size_ + root.size() > 2 * kMostBytes) {
    throw RequestError("the grammar would have more than {} bytes", 2 * kMostBytes);
  }
  return {.text = fmt::format("root ::= {}{}", root, text_),
          .has_many_states = size_ + root.size() > kFewStatesBytes || pattern_length_ > kFewStatesPatternLength};
}

std::string GrammarWriter::value(Schema& schema, const SchemaNode& node, Place place) {
  const std::string identity =
      fmt::format("{:d}{}{}", schema.is_strict(), static_cast<int>(place), node.keywords.dump());
  auto& written = identity.find("\"$ref\"") == std::string::npos ? known_ : known_with_references_;
  if (const auto found = written.find(identity); found != written.end()) {
    if (found->second.unfinished_at == containers_) schema.refuse(node, "$ref", "leads back to itself");
    return found->second.rule;
  }
  Known& known = written[identity] = {reserve_rule(), containers_};
  const int depth = depth_++;
  const int containers = containers_;
  std::string expression;
  try {
    if (depth > kMostSchemaNesting) schema.refuse(node, "schema", "nests too deeply");
    if (node.find("anyOf") || node.find("oneOf")) {
      expression = any_of(schema, node, place);
    } else if (node.find("enum") || node.find("const")) {
      expression = listed_values(schema, node, place);
    } else {
      expression = typed_values(schema, node, place);
    }
    if (size_ + expression.size() > kMostBytes) schema.refuse(node, "schema", "makes the grammar too large");
  } catch (const RequestError&) {
    if (schema.is_strict()) throw;
    expression = any_value_rule(place);
  }
  depth_ = depth;
  containers_ = containers;
  known.unfinished_at = -1;
  define(known.rule, expression);
  return known.rule;
}

std::string GrammarWriter::child(Schema& schema, const WriterJson& raw, const std::string& path, Place place) {
  if (!schema.is_strict() && is_full()) return any_value_rule(place);
  try {
    return value(schema, schema.read(raw, path), place);
  } catch (const RequestError&) {
    if (schema.is_strict()) throw;
    return any_value_rule(place);
  }
}

std::string GrammarWriter::property_value(Schema& schema, const SchemaNode& node, const SchemaProperty& property,
                                          Place place) {
  if (syntax_ != Syntax::json && !can_stand_raw(property.name)) {
    schema.refuse(node, "properties", "has a name that a call cannot spell");
  }
  return child(schema, *property.schema, node.path + "/properties/" + property.name.substr(0, 64), place);
}

std::string GrammarWriter::any_of(Schema& schema, const SchemaNode& node, Place place) {
  const std::vector<SchemaNode> alternatives = schema.alternatives(node);
  std::vector<std::string> rules;
  rules.reserve(alternatives.size());
  for (const SchemaNode& alternative : alternatives) rules.push_back(value(schema, alternative, place));
  return either(rules);
}

std::string GrammarWriter::listed_values(Schema& schema, const SchemaNode& node, Place place) const {
  const char* keyword = node.find("enum") ? "enum" : "const";
  for (const auto& entry : node.keywords.items()) {
    const std::string& other = entry.key();
    if (!schema.is_strict() || other == "enum" || other == "const" || other == "type" || other == "format") continue;
    schema.refuse(node, other, fmt::format("is not supported beside `{}`", keyword));
  }
  std::vector<std::string> literals;
  for (const WriterJson* constant : node.values()) {
    if (syntax_ != Syntax::json && !all_strings_stand_raw(*constant)) continue;
    const bool is_raw = place == Place::tagged && constant->is_string();
    literals.push_back(grammar_literal(is_raw ? constant->get<std::string>() : constant_text(*constant)));
  }
  if (literals.empty()) schema.refuse(node, keyword, "leaves no value that can be written");
  return place == Place::tagged ? "(" + either(literals) + ") close_tag" : either(literals);
}

std::string GrammarWriter::constant_text(const WriterJson& constant) const {
  if (syntax_ != Syntax::bare_keys) return constant.dump();
  if (constant.is_string()) return fmt::format("{0}{1}{0}", kQuoteByte, constant.get_ref<const std::string&>());
  if (!constant.is_structured()) return constant.dump();
  std::vector<std::string> members;
  for (const auto& member : constant.items()) {
    members.push_back((constant.is_object() ? key_text(member.key()) : "") + constant_text(member.value()));
  }
  const std::string joined = fmt::to_string(fmt::join(members, ","));
  return constant.is_object() ? "{" + joined + "}" : "[" + joined + "]";
}

std::string GrammarWriter::key_text(const std::string& name) const {
  const auto is_plain = [](unsigned char byte) {
    return byte >= 0x80 || std::isalnum(byte) != 0 || std::string_view("_.-$@").find(byte) != std::string_view::npos;
  };
  const bool is_bare = syntax_ == Syntax::bare_keys && !name.empty() && std::all_of(name.begin(), name.end(), is_plain);
  return (is_bare ? name : constant_text(name)) + ":";
}

std::string GrammarWriter::typed_values(Schema& schema, const SchemaNode& node, Place place) {
  const unsigned types = intended_types(node);
  if (types == 0) return any_value_rule(place);
  const bool is_tagged = place == Place::tagged;
  std::vector<std::string> kinds;
  // Qwen's template prints a parameter as Python does.
  if (types & kNullType) kinds.emplace_back(is_tagged ? R"(null | "None")" : "null");
  if (types & kBooleanType) kinds.emplace_back(is_tagged ? R"(boolean | "True" | "False")" : "boolean");
  if (types & kIntegerType) kinds.push_back(number_values(schema, node, (types & kFractionType) == 0));
  ++containers_;
  if (types & kArrayType) kinds.push_back(arrays(schema, node));
  if (types & kObjectType) kinds.push_back(objects(schema, node));
  --containers_;
  if (is_tagged && !kinds.empty()) kinds = {"(" + either(kinds) + ") close_tag"};
  if (types & kStringType) kinds.push_back(strings(schema, node, place));
  return either(kinds);
}

std::string GrammarWriter::strings(Schema& schema, const SchemaNode& node, Place place) {
  const bool is_tagged = place == Place::tagged;
  const bool has_escapes = !is_tagged && syntax_ != Syntax::bare_keys;
  const std::string open = grammar_literal(is_tagged ? "" : has_escapes ? "\"" : kQuoteByte);
  const std::string close = is_tagged ? grammar_literal("\n</parameter>") : open;

  NumberRange<int64_t> length = count_range(schema, node, "minLength", "maxLength");
  if (length.most && static_cast<double>(*length.most) >= kUncountedLength) length.most.reset();
  const bool is_counted = *length.least > 0 || length.most;

  std::string pattern = node.keywords.value("pattern", "");
  if (is_counted && !pattern.empty()) schema.refuse(node, "pattern", "is not supported beside minLength or maxLength");
  if (!is_counted && pattern.empty()) pattern = format_pattern(node.keywords.value("format", ""));
  if (!pattern.empty()) {
    WholePattern whole;
    try {
      whole = whole_pattern(pattern);
    } catch (const RequestError& error) {
      schema.refuse(node, "pattern", fmt::format("is not supported: {}", error.what()));
    }
    // A format allows few tokens at any point, so its states are cheap.
    if (node.find("pattern")) pattern_length_ += whole.length;
    size_ += 16 * whole.length;
    if (whole.regex.empty()) return open + " " + close;
    const std::string body = add_rule(fmt::format("Regex({}, json_string=true)", grammar_literal(whole.regex)));
    return fmt::format("{} {} {}", open, body, close);
  }
  if (!is_counted) return is_tagged ? "raw" : "string";

  // XGrammar counts quickly only over a negated class that is followed by a byte which it excludes.
  const char* character = is_tagged ? R"([^\n])" : has_escapes ? R"([^\u0000-\u001f"\\])" : R"([^\u0001])";
  const std::string counted = fmt::format("{} {}{}", open, character, repetition(*length.least, length.most));
  std::string whole = counted + " " + close;
  if (!length.most && is_tagged) whole += " | " + counted + R"( "\n" raw)";
  if (!length.most && has_escapes) whole += " | " + counted + R"( "\\" escape string_rest)";
  return whole;
}

std::string GrammarWriter::arrays(Schema& schema, const SchemaNode& node) {
  NumberRange<int64_t> count = count_range(schema, node, "minItems", "maxItems");
  const WriterJson* items = node.find("items");
  if (items && items->is_array()) schema.refuse(node, "items", "is not supported as an array; use prefixItems");

  std::vector<std::string> leading;
  if (const WriterJson* prefix = node.find("prefixItems")) {
    for (const WriterJson& item : *prefix) {
      if (count.most == std::ssize(leading)) break;
      leading.push_back(
          child(schema, item, fmt::format("{}/prefixItems/{}", node.path, leading.size()), Place::nested));
    }
  }
  if (items && *items == false) count.most = std::ssize(leading);
  if (count.most && *count.most < *count.least) schema.refuse(node, "minItems", "leaves no valid value");
  if (count.most == 0) return R"("[]")";

  const bool may_be_empty = leading.empty() && *count.least == 0;
  const bool may_have_more = count.most != std::ssize(leading);
  const std::string item = items && may_have_more ? child(schema, *items, node.path + "/items", Place::nested) : "any";
  if (leading.empty()) leading.push_back(item);
  const int64_t least = std::max<int64_t>(*count.least - std::ssize(leading), 0);
  if (count.most) *count.most -= std::ssize(leading);
  size_ += 32 * std::min(count.most.value_or(least), kUnrolledRepetitions);
  const std::string more = count.most == 0 ? "" : add_rule("comma " + item) + repetition(least, count.most);
  return fmt::format("{}open_array {} {} close_array", may_be_empty ? R"("[]" | )" : "", fmt::join(leading, " comma "),
                     more);
}

std::string GrammarWriter::objects(Schema& schema, const SchemaNode& node) {
  std::vector<SchemaProperty> properties = schema.properties(node);
  if (properties.empty()) {
    const WriterJson* additional = node.find("additionalProperties");
    const bool forbids_some = node.find("properties") && !node.find("properties")->empty();
    if (forbids_some || (additional && *additional == false)) return R"("{}")";
    if (!additional) return "object";
    const std::string member =
        add_rule(R"(key ":" space )" + child(schema, *additional, node.path + "/additionalProperties", Place::nested));
    return fmt::format(R"("{{}}" | open_object {0} (comma {0})* close_object)", member);
  }

  if (syntax_ == Syntax::bare_keys) {
    // As Gemma's template shows them.
    std::sort(properties.begin(), properties.end(),
              [](const SchemaProperty& left, const SchemaProperty& right) { return left.name < right.name; });
  }
  std::vector<std::string> members;
  members.reserve(properties.size());
  for (const SchemaProperty& property : properties) {
    const std::string rule = property_value(schema, node, property, Place::nested);
    members.push_back(add_rule(grammar_literal(key_text(property.name)) + " space " + rule));
  }
  const bool in_any_order = syntax_ != Syntax::json && properties.size() <= kMostUnorderedKeys;
  const std::string body =
      in_any_order ? members_in_any_order(properties, members) : members_in_order(properties, members);
  const bool may_be_empty = std::none_of(properties.begin(), properties.end(),
                                         [](const SchemaProperty& property) { return property.is_required; });
  return fmt::format("{}open_object {}", may_be_empty ? R"("{}" | )" : "", body);
}

// These two return a rule for one member or more, and the closing brace.
std::string GrammarWriter::members_in_order(const std::vector<SchemaProperty>& properties,
                                            const std::vector<std::string>& members) {
  std::string rest;       // one or more of the later members
  bool may_close = true;  // whether those are all optional
  for (size_t index = members.size(); index-- > 0;) {
    std::vector<std::string> ways;
    if (may_close) ways.push_back(members[index] + " close_object");
    if (!rest.empty()) ways.push_back(members[index] + " comma " + rest);
    if (!rest.empty() && !properties[index].is_required) ways.push_back(rest);
    rest = add_rule(either(ways));
    may_close = may_close && !properties[index].is_required;
  }
  return rest;
}

std::string GrammarWriter::members_in_any_order(const std::vector<SchemaProperty>& properties,
                                                const std::vector<std::string>& members) {
  size_t required = 0;
  for (size_t index = 0; index < members.size(); ++index) required |= size_t{properties[index].is_required} << index;

  // By the set of the members that are still unwritten.
  std::vector<std::string> rules(size_t{1} << members.size());
  for (size_t unwritten = 1; unwritten < rules.size(); ++unwritten) {
    std::vector<std::string> ways;
    for (size_t index = 0; index < members.size(); ++index) {
      const size_t others = unwritten & ~(size_t{1} << index);
      if (others == unwritten) continue;
      if ((others & required) == 0) ways.push_back(members[index] + " close_object");
      if (others != 0) ways.push_back(members[index] + " comma " + rules[others]);
    }
    rules[unwritten] = add_rule(either(ways));
  }
  return rules.back();
}

}  // namespace weir
