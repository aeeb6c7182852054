#include "text/tokenizer_file.h"

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "base/utf8.h"
#include "formats/json_file.h"

namespace weir {

using nlohmann::json;

TokenizerFile::TokenizerFile(std::string path) : source(std::move(path)) {
  const auto add_token = [&](const std::string& spelling, const Json& id) {
    if (!id.is_number_unsigned()) throw LoadError("{}: token {} has no valid id", source, quote(spelling));
    if (id.get<uint64_t>() >= kMostTokens)
      throw LoadError("{}: token id {} is not below {}", source, id.get<uint64_t>(), kMostTokens);
    spellings.push_back(spelling);
    ids.push_back(id.get<Token>());
  };
  const auto add_scored_token = [&](const Json& pair) {
    if (pair.size() != 2 || !pair[0].is_string() || !pair[1].is_number())
      throw LoadError("{}: token {} is not a string and its score", source, ids.size());
    add_token(pair[0].get_ref<const std::string&>(), ids.size());
    scores.push_back(pair[1].get<double>());
  };
  const auto add_merge = [&](const Json& merge) {
    if (merge.is_string()) return joined_merges.push_back(merge.get_ref<const std::string&>());
    if (!merge.is_array() || merge.size() != 2 || !merge[0].is_string() || !merge[1].is_string())
      throw LoadError("{}: a merge is not a pair of strings", source);
    for (const Json& part : merge) merge_parts.push_back(part.get_ref<const std::string&>());
  };
  root = parse_document(MappedFile(source).text(), source, [&](std::span<const std::string> keys, const Json& value) {
    if (keys.size() != 3 || keys[0] != "model") return false;
    if (keys[1] == "vocab") value.is_array() ? add_scored_token(value) : add_token(keys[2], value);
    if (keys[1] == "merges") add_merge(value);
    return keys[1] == "vocab" || keys[1] == "merges";
  });
  if (!root.is_object()) throw LoadError("{}: is not a JSON object", source);
}

const json& field_of(const json& object, std::string_view key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

bool has_form(const json& value, const json& form) {
  if (form.is_primitive()) return value == form;
  if (form.is_array() && !(value.is_array() && value.size() == form.size())) return false;
  size_t index = 0;
  for (auto part = form.begin(); part != form.end(); ++part) {
    if (!has_form(form.is_array() ? value[index++] : field_of(value, part.key()), *part)) return false;
  }
  return true;
}

void refuse_setting(const std::string& source, std::string_view name, const json& value) {
  throw LoadError("{}: {} {:.400} is not supported", source, name, value.dump(-1, ' ', true));
}

}  // namespace weir
