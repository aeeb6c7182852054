// Reads one JSON schema, a node at a time. Its methods throw RequestError, naming the keyword and where it stands.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

inline constexpr size_t kMostSchemaBytes = 1 << 20;
inline constexpr size_t kMostSchemaValues = 20000;
inline constexpr int kMostSchemaNesting = 100;

// Throws RequestError for text that is not JSON, or that exceeds those limits.
nlohmann::ordered_json parse_schema(std::string_view text);

// The bits of a set of JSON types. All numbers are kIntegerType | kFractionType.
enum JsonType : unsigned {
  kNullType = 1,
  kBooleanType = 2,
  kIntegerType = 4,
  kFractionType = 8,
  kStringType = 16,
  kArrayType = 32,
  kObjectType = 64,
  kAnyType = 127,
};

struct SchemaNode {
  // An object of only the keywords that assert something, without $ref and allOf. `type` is a set of JsonType.
  nlohmann::ordered_json keywords = nlohmann::ordered_json::object();
  std::string path;  // for errors

  // Null if it is absent.
  const nlohmann::ordered_json* find(const char* keyword) const;
  unsigned types() const;
  // Its `enum` or `const`, less the values of other types.
  std::vector<const nlohmann::ordered_json*> values() const;
};

struct SchemaProperty {
  std::string name;
  const nlohmann::ordered_json* schema;  // points into the node
  bool is_required = false;
};

class Schema {
 public:
  // `root` must outlive it. Errors start with `owner`. Unless it `is_strict`, it reads only the shape of values, and
  // passes over their lengths, ranges and patterns, and over every keyword that cannot be enforced.
  Schema(const nlohmann::ordered_json& root, std::string owner, bool is_strict);

  bool is_strict() const { return is_strict_; }

  SchemaNode root() { return read(root_, "#"); }
  SchemaNode read(const nlohmann::ordered_json& schema, const std::string& path);

  // The alternatives of a node with anyOf or oneOf, each merged with the node's other keywords.
  std::vector<SchemaNode> alternatives(const SchemaNode& node);
  // Those that are declared or required, in the schema's order.
  std::vector<SchemaProperty> properties(const SchemaNode& node) const;

  [[noreturn]] void refuse(const SchemaNode& node, std::string_view keyword, std::string_view problem) const;

 private:
  void absorb(SchemaNode& node, const nlohmann::ordered_json& schema, int depth);
  void add_keyword(SchemaNode& node, const std::string& keyword, const nlohmann::ordered_json& value) const;
  void check_merge(const SchemaNode& node, const nlohmann::ordered_json& schema) const;
  bool are_disjoint(const SchemaNode& left, const SchemaNode& right);
  void spend(const SchemaNode& node, const nlohmann::ordered_json& copied);

  const nlohmann::ordered_json& root_;
  std::string owner_;
  bool is_strict_;
  size_t work_ = 0;  // values copied, which references can multiply without end
};

}  // namespace weir
