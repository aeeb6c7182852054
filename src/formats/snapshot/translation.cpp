#include "formats/snapshot/translation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {

TextConfig::TextConfig(const Metadata& file)
    : file_(file), prefix_(file.contains("text_config") ? "text_config." : "") {}

int64_t TextConfig::size(std::string_view key, int64_t fallback, int64_t least, int64_t most) const {
  const int64_t value = get(key, fallback);
  if (value >= least && value <= most) return value;
  if (!contains(key)) throw LoadError("{}: {} is missing", file_.source(), full_key(key));
  throw LoadError("{}: {} is {}, expected {} to {}", file_.source(), full_key(key), value, least, most);
}

Metadata::Integers TextConfig::layers_of_type(std::string_view other, int64_t layers, int64_t interval,
                                              std::span<const std::string_view> also_full) const {
  Metadata::Integers marks(layers, 1);
  if (!contains("layer_types")) {
    for (int64_t layer = interval - 1; layer < layers; layer += interval) marks[layer] = 0;
    return marks;
  }
  const StringList& types = file_.strings(full_key("layer_types"));
  if (types.size() != marks.size())
    throw LoadError("{}: layer_types has {} values for {} layers", file_.source(), types.size(), layers);
  for (size_t layer = 0; layer < marks.size(); ++layer) {
    if (types[layer] == "full_attention" || std::count(also_full.begin(), also_full.end(), types[layer]) > 0) {
      marks[layer] = 0;
    } else if (types[layer] != other) {
      refuse("layer_types", quote(types[layer]));
    }
  }
  return marks;
}

bool TextConfig::tied_output(bool fallback) const {
  return file_.get("tie_word_embeddings", get("tie_word_embeddings", fallback));
}

std::string TextConfig::rope_key() const {
  return members("rope_scaling").empty() ? "rope_parameters" : "rope_scaling";
}

std::string TextConfig::rope_type_key(const std::string& rope) const {
  return rope + (contains(rope + ".rope_type") || !contains(rope + ".type") ? ".rope_type" : ".type");
}

void TextConfig::require_rope(const std::string& rope, std::string_view kind) const {
  const std::string key = rope_type_key(rope);
  if (const auto found = get<std::string>(key, "default"); found != kind) refuse(key, quote(found));
  if (const float factor = get(rope + ".factor", 1.0F); factor != 1)
    refuse(rope + ".factor", fmt::format("{}", factor));
}

Metadata::Entries TextConfig::rope_scaling(const std::string& rope, int64_t context) const {
  const auto type = get<std::string>(rope_type_key(rope), "default");
  if (type != "linear" && type != "yarn") {
    require_rope(rope, "default");
    return {};
  }
  Metadata::Entries keys{{"rope.scaling.type", type}};
  if (type == "linear") {
    keys["rope.scaling.factor"] = file_.get<float>(full_key(rope + ".factor"));
    return keys;
  }
  const char* const original_key = "original_max_position_embeddings";
  const int64_t original = size(original_key, size(rope + "." + original_key, context));
  const float factor = get(rope + ".factor", static_cast<float>(context) / static_cast<float>(original));
  keys.insert({{"rope.scaling.factor", factor},
               {"rope.scaling.original_context_length", original},
               {"rope.scaling.yarn_truncate", get(rope + ".truncate", true)}});
  // The ratio of two magnitudes may stand in for YaRN's own.
  const auto magnitude = [&](const char* key) {
    return 1 + 0.1 * get(rope + key, 0.0F) * std::log(std::max(1.0F, factor));
  };
  if (get(rope + ".mscale", 0.0F) != 0 && get(rope + ".mscale_all_dim", 0.0F) != 0)
    keys["rope.scaling.yarn_attn_factor"] = magnitude(".mscale") / magnitude(".mscale_all_dim");
  for (const auto& [from, to] : {std::pair{".attention_factor", "rope.scaling.yarn_attn_factor"},
                                 {".beta_fast", "rope.scaling.yarn_beta_fast"},
                                 {".beta_slow", "rope.scaling.yarn_beta_slow"}}) {
    if (contains(rope + from)) keys[to] = get(rope + from, 0.0F);
  }
  return keys;
}

float TextConfig::rope_base(const std::string& rope) const {
  return get(rope + ".rope_theta", get("rope_theta", 10000.0F));
}

float TextConfig::rope_fraction(const std::string& rope, float fallback) const {
  float fraction = fallback;
  for (const std::string& key : {std::string("partial_rotary_factor"), rope + ".partial_rotary_factor"}) {
    fraction = get(key, fraction);
    if (fraction <= 0 || fraction > 1) refuse(key, fmt::format("{}", fraction));
  }
  return fraction;
}

void TextConfig::require(std::string_view key, std::string_view value) const {
  if (const auto found = get(key, std::string(value)); found != value) refuse(key, quote(found));
}

void TextConfig::require_off(std::string_view key) const {
  if (get(key, false)) refuse(key, "true");
}

void TextConfig::refuse(std::string_view key, std::string_view value) const {
  throw LoadError("{}: {} = {} is not supported", file_.source(), full_key(key), value);
}

}  // namespace weir
