#include "formats/json_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "formats/model_files.h"
#include "formats/stored_tensor.h"

namespace weir {
namespace {

constexpr int kDeepestDocument = 64;

bool fits_int64(const nlohmann::json& value) {
  return value.is_number_unsigned() ? std::in_range<int64_t>(value.get<uint64_t>()) : value.is_number_integer();
}

// Every member repeats the keys above it, so their sum, `key_bytes`, can be far more than the file's size.
void flatten(const nlohmann::json& value, const std::string& key, size_t& key_bytes, Metadata& settings) {
  check_name(key, settings.source());
  key_bytes += key.size();
  if (key_bytes > kLongestDocument)
    throw LoadError("{}: its keys, spelt in full, exceed the limit of {} bytes", settings.source(), kLongestDocument);
  const auto is_array_of = [&](auto is_element) {
    return value.is_array() && std::all_of(value.begin(), value.end(), is_element);
  };
  if (value.is_boolean()) {
    settings.set(key, value.get<bool>());
  } else if (fits_int64(value)) {
    settings.set(key, value.get<int64_t>());
  } else if (value.is_number()) {
    settings.set(key, value.get<double>());
  } else if (value.is_string()) {
    settings.set(key, value.get<std::string>());
  } else if (is_array_of(fits_int64)) {
    settings.set(key, value.get<Metadata::Integers>());
  } else if (is_array_of([](const auto& element) { return element.is_number(); })) {
    settings.set(key, value.get<Metadata::Floats>());
  } else if (is_array_of([](const auto& element) { return element.is_string(); })) {
    StringList strings;
    for (const auto& element : value) strings.push_back(element.get_ref<const std::string&>());
    settings.set(key, std::move(strings));
  } else if (!value.is_null()) {
    settings.set(key, static_cast<int64_t>(value.size()));
    for (const auto& member : value.items()) flatten(member.value(), key + "." + member.key(), key_bytes, settings);
  }
}

}  // namespace

nlohmann::json parse_document(std::string_view text, const std::string& source, const JsonDiversion& divert) try {
  if (text.size() > kLongestDocument)
    throw LoadError("{}: {} bytes of JSON exceed the limit of {}", source, text.size(), kLongestDocument);
  return parse_json(text, "it", kDeepestDocument, divert);
} catch (const RequestError& error) {
  throw LoadError("{}: {}", source, error.what());
}

Metadata read_optional_settings(const std::filesystem::path& path) {
  return is_present(path) ? read_settings(path) : Metadata(path);
}

Metadata read_settings(const std::filesystem::path& path) {
  const nlohmann::json document = parse_document(MappedFile(path).text(), path);
  if (!document.is_object()) throw LoadError("{}: not a JSON object", path.string());
  Metadata settings(path);
  size_t key_bytes = 0;
  for (const auto& member : document.items()) flatten(member.value(), member.key(), key_bytes, settings);
  return settings;
}

}  // namespace weir
