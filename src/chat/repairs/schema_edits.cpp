#include <algorithm>
#include <nlohmann/json.hpp>

#include "chat/calls/value_schema.h"
#include "chat/placeholders.h"
#include "chat/repairs/edits.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

// References are written out only this deep and up to this size for one request, since they can multiply.
constexpr int kMaxReferenceDepth = 32;
constexpr size_t kMaxReferencedBytes = size_t{1} << 20;

std::string compact_json(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// For a description, which may end up in another: escapes would double at each level.
std::string without_quotes(const Json& json) {
  if (!json.is_structured()) return json.is_string() ? json.get<std::string>() : compact_json(json);
  std::string text;
  for (const auto& entry : json.items()) {
    if (!text.empty()) text += ", ";
    if (json.is_object()) text.append(entry.key()).append(": ");
    text += without_quotes(entry.value());
  }
  return json.is_object() ? "{" + text + "}" : "[" + text + "]";
}

Json* object_member(Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_object() ? &*found : nullptr;
}

std::vector<Json*> parameter_schemas(Json& tools) {
  std::vector<Json*> schemas;
  for (Json& tool : tools) {
    Json* function = object_member(tool, "function");
    if (Json* parameters = function ? object_member(*function, "parameters") : nullptr) schemas.push_back(parameters);
  }
  return schemas;
}

Json take_keyword(Json& schema, const char* key) {
  if (!schema.contains(key)) return {};
  Json value = std::move(schema[key]);
  schema.erase(key);
  return value;
}

bool set_if_missing(Json& object, const std::string& key, const Json& value) {
  if (object.contains(key)) return false;
  object[key] = value;
  return true;
}

// What `schema` says itself comes first; properties and required names add up.
void merge_schema(Json& schema, const Json& other) {
  if (!other.is_object()) return;
  for (const auto& entry : other.items()) {
    if (set_if_missing(schema, entry.key(), entry.value())) continue;
    Json& own = schema[entry.key()];
    if (entry.key() == "properties" && own.is_object() && entry.value().is_object()) {
      for (const auto& property : entry.value().items()) set_if_missing(own, property.key(), property.value());
    } else if (entry.key() == "required" && own.is_array() && entry.value().is_array()) {
      own.insert(own.end(), entry.value().begin(), entry.value().end());
    }
  }
}

// Rewrites a schema with only what Gemma's template shows: one `type`, `nullable`, `enum`, `items`, `properties`,
// `required` and `description`. A schema that already is of that form stays as it is.
class TypeSpeller {
 public:
  TypeSpeller(const Json& root, size_t& referenced_bytes) : root_(root), referenced_bytes_(referenced_bytes) {}

  void spell(Json& schema, int depth) {
    if (!schema.is_object()) return;
    if (Json* properties = object_member(schema, "properties")) {
      for (Json& property : *properties) spell(property, depth + 1);
    }
    if (Json* items = object_member(schema, "items")) spell(*items, depth + 1);
    write_out_reference(schema, depth);
    for (Json& part : take_keyword(schema, "allOf")) {
      spell(part, depth + 1);
      merge_schema(schema, part);
    }
    for (const char* key : {"anyOf", "oneOf"}) spell_union(schema, take_keyword(schema, key), depth);
    spell_type_list(schema);
    infer_type(schema);
  }

 private:
  void write_out_reference(Json& schema, int depth) {
    const Json* target = follow_schema_reference(root_, schema);
    if (!target) return;
    schema.erase("$ref");
    const bool is_cycle = std::find(path_.begin(), path_.end(), target) != path_.end();
    if (is_cycle || depth > kMaxReferenceDepth || referenced_bytes_ > kMaxReferencedBytes) {
      if (target->contains("type") && target->at("type").is_string())
        set_if_missing(schema, "type", target->at("type"));
      return;
    }
    referenced_bytes_ += compact_json(*target).size();
    Json copy = *target;
    path_.push_back(target);
    spell(copy, depth + 1);
    path_.pop_back();
    merge_schema(schema, copy);
  }

  // The template has no form for several branches, so their types are joined and the rest goes into the description.
  void spell_union(Json& schema, Json branches, int depth) {
    Json others = Json::array();
    std::vector<std::string> types;
    bool has_details = false;
    for (Json& branch : branches) {
      if (!branch.is_object()) continue;
      spell(branch, depth + 1);
      const Json type = branch.value("type", Json());
      if (type == "null") {
        schema["nullable"] = true;
        continue;
      }
      for (const Json& name : type) {
        if (name.is_string() && std::find(types.begin(), types.end(), name.get<std::string>()) == types.end()) {
          types.push_back(name.get<std::string>());
        }
      }
      has_details = has_details || branch.size() > 1;
      others.push_back(std::move(branch));
    }
    if (others.size() == 1) merge_schema(schema, others.front());
    if (others.size() < 2) return;
    if (!types.empty()) set_if_missing(schema, "type", types.size() == 1 ? Json(types.front()) : Json(types));
    if (has_details) describe(schema, "Any of: " + without_quotes(others));
  }

  // The template prints a list of types, but then none of the details that belong to a type.
  static void spell_type_list(Json& schema) {
    if (!schema.contains("type") || !schema["type"].is_array()) return;
    Json details = Json::object();
    for (const char* key : {"enum", "items", "properties"}) {
      if (schema.contains(key)) details[key] = schema[key];
    }
    if (details.empty()) return;
    Json others = Json::array();
    for (const Json& type : schema["type"]) {
      if (type != "null") others.push_back(type);
    }
    if (others.size() != 1) {
      for (const auto& detail : details.items()) schema.erase(detail.key());
      return describe(schema, without_quotes(details));
    }
    if (schema["type"].size() > 1) schema["nullable"] = true;
    schema["type"] = others.front();
  }

  static void infer_type(Json& schema) {
    if (schema.contains("type")) return;
    if (schema.contains("const")) set_if_missing(schema, "enum", Json::array_t(1, take_keyword(schema, "const")));
    if (schema.contains("properties")) {
      schema["type"] = "object";
    } else if (schema.contains("items")) {
      schema["type"] = "array";
    } else if (schema.contains("enum") && !schema["enum"].empty()) {
      schema["type"] = schema["enum"].front().type_name();
    }
  }

  static void describe(Json& schema, const std::string& text) {
    Json& description = schema["description"];
    description = description.is_string() ? description.get<std::string>() + " " + text : text;
  }

  const Json& root_;
  size_t& referenced_bytes_;
  std::vector<const Json*> path_;
};

void disguise_names_in(Json& schema, const std::string& suffix) {
  if (Json* items = object_member(schema, "items")) disguise_names_in(*items, suffix);
  Json* properties = object_member(schema, "properties");
  if (!properties) return;
  for (Json& property : *properties) disguise_names_in(property, suffix);
  for (const char* name : {"description", "type", "properties", "required", "nullable"}) {
    if (!properties->contains(name)) continue;
    Json property = take_keyword(*properties, name);
    (*properties)[name + suffix] = std::move(property);
  }
}

}  // namespace

void spell_out_types(const RepairTarget& target) {
  size_t referenced_bytes = 0;
  for (Json* parameters : parameter_schemas(target.tools)) {
    const Json root = *parameters;
    TypeSpeller(root, referenced_bytes).spell(*parameters, 0);
  }
}

void disguise_keyword_names(const RepairTarget& target) {
  for (Json* parameters : parameter_schemas(target.tools)) disguise_names_in(*parameters, target.placeholders.add({}));
}

}  // namespace weir
