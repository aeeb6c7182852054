#include "chat/constraints/schema.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "chat/calls/value_schema.h"

namespace weir {
namespace {

using SchemaJson = nlohmann::ordered_json;

constexpr size_t kMostSchemaWork = 250'000;
constexpr size_t kMostSchemaMembers = 512;  // properties or alternatives

enum class KeywordRole { shape, detail, unsupported };

struct KeywordRule {
  KeywordRole role;
  bool (SchemaJson::*is_well_formed)() const noexcept = nullptr;
};

// Any other keyword is an annotation, as the standard has it.
const KeywordRule* find_keyword_rule(std::string_view keyword) {
  static const std::map<std::string_view, KeywordRule> rules = [] {
    std::map<std::string_view, KeywordRule> all = {
        {"type", {KeywordRole::shape}},
        {"const", {KeywordRole::shape}},
        {"items", {KeywordRole::shape}},
        {"additionalProperties", {KeywordRole::shape}},
        {"properties", {KeywordRole::shape, &SchemaJson::is_object}},
        {"pattern", {KeywordRole::detail, &SchemaJson::is_string}},
        {"format", {KeywordRole::detail, &SchemaJson::is_string}},
    };
    for (const char* name : {"enum", "anyOf", "oneOf", "required", "prefixItems"}) {
      all[name] = {KeywordRole::shape, &SchemaJson::is_array};
    }
    for (const char* name : {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength",
                             "minItems", "maxItems"}) {
      all[name] = {KeywordRole::detail, &SchemaJson::is_number};
    }
    for (const char* name :
         {"not", "if", "uniqueItems", "contains", "multipleOf", "minProperties", "maxProperties", "patternProperties",
          "propertyNames", "dependencies", "dependentRequired", "dependentSchemas", "additionalItems",
          "unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"}) {
      all[name] = {KeywordRole::unsupported};
    }
    return all;
  }();
  const auto found = rules.find(keyword);
  return found == rules.end() ? nullptr : &found->second;
}

// Generators of schemas write these.
bool asserts_nothing(std::string_view keyword, const SchemaJson& value) {
  return (keyword == "uniqueItems" && value == false) || (keyword == "minProperties" && value == 0) ||
         (keyword == "propertyNames" && value == SchemaJson{{"type", "string"}});
}

// 0 if it names no type.
unsigned named_types(const SchemaJson& names) {
  static const std::map<std::string_view, unsigned> types = {
      {"null", kNullType},     {"boolean", kBooleanType}, {"integer", kIntegerType},
      {"string", kStringType}, {"array", kArrayType},     {"number", kIntegerType | kFractionType},
      {"object", kObjectType}};
  unsigned all = 0;
  for (const SchemaJson& name : names) {  // a string iterates as itself
    const auto found = name.is_string() ? types.find(name.get_ref<const std::string&>()) : types.end();
    if (found == types.end()) return 0;
    all |= found->second;
  }
  return all;
}

unsigned type_of_value(const SchemaJson& value) {
  if (value.is_number()) return std::floor(value.get<double>()) == value.get<double>() ? kIntegerType : kFractionType;
  return named_types(value.type_name());
}

size_t count_values(const SchemaJson& value) {
  size_t count = value.is_string() ? 1 + value.get_ref<const std::string&>().size() / 64 : 1;
  if (!value.is_structured()) return count;
  for (const SchemaJson& member : value) count += count_values(member);
  return count;
}

bool has_values(const SchemaNode& node) { return node.find("const") || node.find("enum"); }

bool have_different_values(const SchemaNode& left, const SchemaNode& right) {
  if (!has_values(left) || !has_values(right)) return false;
  const auto others = right.values();
  for (const SchemaJson* value : left.values()) {
    const auto may_equal = [value](const SchemaJson* other) { return value->is_structured() || *other == *value; };
    if (std::any_of(others.begin(), others.end(), may_equal)) return false;
  }
  return true;
}

}  // namespace

SchemaJson parse_schema(std::string_view text) {
  if (text.size() > kMostSchemaBytes) throw RequestError("the schema has more than {} bytes", kMostSchemaBytes);
  size_t values = 0;
  const auto check = [&values](int depth, SchemaJson::parse_event_t event, SchemaJson& /*parsed*/) {
    using Event = SchemaJson::parse_event_t;
    if (depth > kMostSchemaNesting) throw RequestError("the schema nests more than {} deep", kMostSchemaNesting);
    if (event == Event::value || event == Event::object_start || event == Event::array_start) ++values;
    if (values > kMostSchemaValues) throw RequestError("the schema has more than {} values", kMostSchemaValues);
    return true;
  };
  SchemaJson schema = SchemaJson::parse(text, check, /*allow_exceptions=*/false);
  if (schema.is_discarded()) throw RequestError("the schema is not JSON");
  return schema;
}

const SchemaJson* SchemaNode::find(const char* keyword) const {
  const auto found = keywords.find(keyword);
  return found == keywords.end() ? nullptr : &*found;
}

unsigned SchemaNode::types() const { return keywords.value("type", unsigned{kAnyType}); }

std::vector<const SchemaJson*> SchemaNode::values() const {
  std::vector<const SchemaJson*> kept;
  const SchemaJson* only = find("const");
  const auto keep = [&](const SchemaJson& value) {
    if ((type_of_value(value) & types()) != 0) kept.push_back(&value);
  };
  if (const SchemaJson* listed = find("enum")) {
    for (const SchemaJson& value : *listed) {
      if (!only || value == *only) keep(value);
    }
  } else if (only) {
    keep(*only);
  }
  return kept;
}

Schema::Schema(const SchemaJson& root, std::string owner, bool is_strict)
    : root_(root), owner_(std::move(owner)), is_strict_(is_strict) {}

void Schema::refuse(const SchemaNode& node, std::string_view keyword, std::string_view problem) const {
  throw RequestError("{}: `{}` at {} {}", owner_, keyword, quote(node.path.substr(0, 200)), problem);
}

void Schema::spend(const SchemaNode& node, const SchemaJson& copied) {
  if (work_ <= kMostSchemaWork) work_ += count_values(copied);
  if (work_ > kMostSchemaWork) refuse(node, "schema", "is too large once its references are followed");
}

SchemaNode Schema::read(const SchemaJson& schema, const std::string& path) {
  SchemaNode node{.path = path};
  absorb(node, schema, 0);
  return node;
}

void Schema::absorb(SchemaNode& node, const SchemaJson& schema, int depth) {
  if (schema == true) return;
  if (!schema.is_object()) refuse(node, "schema", "must be an object or true");
  if (depth > kMostSchemaNesting) refuse(node, "$ref", "leads back to itself");
  work_ += schema.size();
  spend(node, nullptr);
  check_merge(node, schema);
  for (const auto& entry : schema.items()) {
    const KeywordRule* rule = find_keyword_rule(entry.key());
    if (!rule || (!is_strict_ && rule->role != KeywordRole::shape)) continue;
    if (asserts_nothing(entry.key(), entry.value())) continue;
    if (rule->role == KeywordRole::unsupported) refuse(node, entry.key(), "is not supported");
    if (rule->is_well_formed && !(entry.value().*rule->is_well_formed)()) {
      if (!is_strict_) continue;
      refuse(node, entry.key(), "has a value of the wrong type");
    }
    spend(node, entry.value());
    add_keyword(node, entry.key(), entry.value());
  }
  if (schema.contains("$ref")) {
    const SchemaJson* target = follow_schema_reference(root_, schema);
    if (!target) refuse(node, "$ref", "must be a JSON pointer to a part of the same schema");
    absorb(node, *target, depth + 1);
  }
  if (schema.contains("allOf")) {
    if (!schema["allOf"].is_array()) refuse(node, "allOf", "has a value of the wrong type");
    for (const SchemaJson& part : schema["allOf"]) absorb(node, part, depth + 1);
  }
}

// `additionalProperties` and `items` speak of whatever their own schema leaves out, so they do not merge freely.
void Schema::check_merge(const SchemaNode& node, const SchemaJson& schema) const {
  const auto check = [&](const SchemaJson& one, const SchemaJson& other) {
    if (one.contains("items") && other.contains("prefixItems")) refuse(node, "items", "cannot be merged with another");
    if (!one.contains("additionalProperties") || one["additionalProperties"] == true) return;
    if (!other.contains("properties")) return;
    if (other["properties"].size() > kMostSchemaMembers) refuse(node, "properties", "has too many members");
    for (const auto& property : other["properties"].items()) {
      if (!one.contains("properties") || !one["properties"].contains(property.key())) {
        refuse(node, "additionalProperties", "cannot be merged with another schema's properties");
      }
    }
  };
  check(node.keywords, schema);
  check(schema, node.keywords);
}

void Schema::add_keyword(SchemaNode& node, const std::string& keyword, const SchemaJson& value) const {
  if (keyword != "enum" && keyword != "const" && keyword != "items" && value.size() > kMostSchemaMembers) {
    refuse(node, keyword, fmt::format("has more than {} members", kMostSchemaMembers));
  }
  if (keyword == "type") {
    const unsigned types = node.types() & named_types(value);
    if (types == 0) refuse(node, keyword, "allows no known type");
    node.keywords[keyword] = types;
  } else if (!node.keywords.contains(keyword)) {
    node.keywords[keyword] = value;
  } else if (SchemaJson& known = node.keywords[keyword]; known == value) {
    return;
  } else if (known.size() > kMostSchemaMembers) {
    refuse(node, keyword, "has too many members");
  } else if (keyword == "required") {
    known.insert(known.end(), value.begin(), value.end());
  } else if (keyword == "properties") {
    for (const auto& property : value.items()) {
      SchemaJson& merged = known[property.key()];
      if (merged.is_null()) {
        merged = property.value();
        continue;
      }
      if (!merged.is_object() || merged.size() != 1 || !merged.contains("allOf") || !merged["allOf"].is_array()) {
        merged = SchemaJson{{"allOf", SchemaJson::array({merged})}};
      }
      merged["allOf"].push_back(property.value());
    }
  } else {
    refuse(node, keyword, "is given twice, through allOf, anyOf or $ref");
  }
}

std::vector<SchemaNode> Schema::alternatives(const SchemaNode& node) {
  const char* keyword = node.find("anyOf") ? "anyOf" : "oneOf";
  SchemaNode rest = node;
  rest.keywords.erase(keyword);
  std::vector<SchemaNode> nodes;
  for (const SchemaJson& alternative : *node.find(keyword)) {
    spend(node, rest.keywords);
    SchemaNode merged{rest.keywords, fmt::format("{}/{}/{}", node.path, keyword, nodes.size())};
    absorb(merged, alternative, 0);
    nodes.push_back(std::move(merged));
  }
  if (nodes.empty()) refuse(node, keyword, "is empty");
  if (!is_strict_ || node.find("anyOf")) return nodes;
  for (size_t left = 0; left < nodes.size(); ++left) {
    for (size_t right = 0; right < left; ++right) {
      if (are_disjoint(nodes[left], nodes[right])) continue;
      refuse(node, keyword, "needs alternatives that differ in type, in value, or in a required property's value");
    }
  }
  return nodes;
}

bool Schema::are_disjoint(const SchemaNode& left, const SchemaNode& right) {
  if ((left.types() & right.types()) == 0) return true;
  const auto differ = [&](const SchemaNode& one, const SchemaNode& other) {
    work_ += one.values().size() * other.values().size() / 16;
    spend(left, nullptr);
    return have_different_values(one, other);
  };
  if (differ(left, right)) return true;
  if ((left.types() & right.types()) != kObjectType || !right.find("properties")) return false;
  for (const SchemaProperty& property : properties(left)) {
    const auto other = right.find("properties")->find(property.name);
    if (!property.is_required || other == right.find("properties")->end() || *other == false) continue;
    const SchemaJson* required = right.find("required");
    if (!required || std::find(required->begin(), required->end(), property.name) == required->end()) continue;
    if (differ(read(*property.schema, left.path), read(*other, right.path))) return true;
  }
  return false;
}

std::vector<SchemaProperty> Schema::properties(const SchemaNode& node) const {
  static const SchemaJson anything = true;
  std::vector<SchemaProperty> all;
  if (const SchemaJson* declared = node.find("properties")) {
    for (const auto& entry : declared->items()) all.push_back({entry.key(), &entry.value()});
  }
  if (const SchemaJson* required = node.find("required")) {
    const SchemaJson* additional = node.find("additionalProperties");
    for (const SchemaJson& name : *required) {
      if (!name.is_string()) refuse(node, "required", "must hold strings");
      const auto& text = name.get_ref<const std::string&>();
      auto found = std::find_if(all.begin(), all.end(), [&](const SchemaProperty& one) { return one.name == text; });
      if (found == all.end()) found = all.insert(found, {text, additional ? additional : &anything});
      if (*found->schema == false) refuse(node, "required", "names a property that is not allowed");
      found->is_required = true;
    }
  }
  std::erase_if(all, [](const SchemaProperty& property) { return *property.schema == false; });
  return all;
}

}  // namespace weir
