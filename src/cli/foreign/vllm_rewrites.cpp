// The flags of vLLM that weir has in another shape.
#include <cmath>
#include <cstdlib>
#include <map>

#include "cli/flags/flag_types.h"
#include "cli/foreign/foreign_flags.h"
#include "cli/foreign/translation.h"

namespace weir {
namespace {

// As a flag's value, which the flag then checks.
std::string text_of_member(const Json& value) { return value.is_string() ? value.get<std::string>() : to_wire(value); }

// 32k is 32,000 and 32K is 32,768.
std::string expand_suffix(const std::string& text) {
  constexpr double kFactors[]{1e3, 1 << 10, 1e6, 1 << 20};
  const size_t suffix = text.empty() ? std::string_view::npos : std::string_view("kKmM").find(text.back());
  if (suffix == std::string_view::npos) return text;
  const std::optional<double> number = parse_number<double>(text.substr(0, text.size() - 1));
  return number ? fmt::format("{:.0f}", *number * kFactors[suffix]) : text;
}

void rewrite_model_length(const Setting& typed, Translation& translation) {
  translation.set("--ctx-size", typed.value() == "auto" || typed.value() == "-1" ? "0" : expand_suffix(typed.value()));
}

void rewrite_cache_dtype(const Setting& typed, Translation& translation) {
  const std::string& type = typed.value();
  if (type == "auto" || type == "float16" || type == "bfloat16")
    return translation.skip(typed.flag, "the cache is f16 by default");
  if (!type.starts_with("fp8")) refuse_setting(typed, "use -ctk q8_0 -ctv q8_0, or another of weir's cache types");
  for (const char* flag : {"--cache-type-k", "--cache-type-v"}) translation.set(flag, "q8_0");
  translation.note_reading(typed, "-ctk q8_0 -ctv q8_0, weir's 8-bit cache");
}

void rewrite_quantisation(const Setting& typed, Translation& translation) {
  const std::string& method = typed.value();
  if (method == "gguf" || method == "None") return translation.skip(typed.flag, "the files say how they are quantised");
  if (method != "fp8" && method != "int8_per_channel_weight_only")
    refuse_setting(typed, "use a quantised GGUF file, or --weights");
  translation.set("--weights", "q8_0");
  translation.note_reading(typed, "--weights q8_0, weir's 8-bit weights");
}

void rewrite_speculation(const Setting& typed, Translation& translation) {
  ForeignDrafting& drafting = translation.drafting;
  const Json settings = json_object_of(typed);
  const auto member = [&](const char* name) { return text_of_member(settings.value(name, Json(""))); };
  const std::string method = member("method");
  if (method.starts_with("ngram") || method == "suffix" || member("model").ends_with("ngram")) {
    drafting.wants_ngrams = true;
  } else if (method.ends_with("mtp") || (method.empty() && settings.contains("model"))) {
    drafting.wants_head = true;
    drafting.head = member("model");
  } else if (method.empty()) {
    throw RequestError("{} needs a \"method\" or a \"model\"", typed.flag);
  } else {
    return translation.skip(typed.flag, fmt::format("weir drafts with mtp or ngram, not {}", method));
  }
  if (settings.contains("num_speculative_tokens"))
    drafting.length = count_of({"num_speculative_tokens", {member("num_speculative_tokens")}});
}

// transformers' `rope_parameters`.
void rewrite_rope(const std::string& flag, const Json& rope, Translation& translation) {
  static const std::map<std::string_view, const char*> kNumbers{{"factor", "--rope-scale"},
                                                                {"rope_theta", "--rope-freq-base"},
                                                                {"original_max_position_embeddings", "--yarn-orig-ctx"},
                                                                {"beta_fast", "--yarn-beta-fast"},
                                                                {"beta_slow", "--yarn-beta-slow"}};
  if (!rope.is_object()) throw RequestError("{}: RoPE's settings must be a JSON object, not {}", flag, to_wire(rope));
  for (const auto& [name, value] : rope.items()) {
    // A token of text has the same position on all of mrope's axes, and Qwen's cards repeat its own rotary share.
    if (value.is_null() || name.starts_with("mrope_") || (name == "partial_rotary_factor" && value == 0.25)) continue;
    if (kNumbers.contains(name)) {
      translation.set(kNumbers.at(name), text_of_member(value));
    } else if (name == "rope_type" || name == "type") {
      translation.set("--rope-scaling", value == "default" ? "none" : text_of_member(value));
    } else if (name == "attention_factor" && value.is_number() && rope.value("factor", Json()).is_number()) {
      // There it replaces YaRN's own factor, and here it multiplies it.
      const double own = 1 + 0.1 * std::log(std::max(rope["factor"].get<double>(), 1.0));
      translation.set("--yarn-attn-factor", fmt::format("{}", value.get<double>() / own));
    } else {
      refuse_setting({flag, {"with " + name}}, "see the --rope-* and --yarn-* flags for what can be changed");
    }
  }
}

void rewrite_configuration(const std::string& flag, const Json& changes, Translation& translation) {
  for (const auto& [name, value] : changes.items()) {
    if (name == "text_config" && value.is_object()) {
      rewrite_configuration(flag, value, translation);
    } else if (name == "rope_parameters" || name == "rope_scaling") {
      rewrite_rope(flag, value, translation);
    } else if (name == "rope_theta" || name == "max_position_embeddings") {
      translation.set(name == "rope_theta" ? "--rope-freq-base" : "--model-context", text_of_member(value));
    } else {
      refuse_setting({flag, {"with " + name}},
                     "only RoPE and max_position_embeddings can be changed; edit a copy of config.json");
    }
  }
}

void rewrite_rope_scaling(const Setting& typed, Translation& translation) {
  if (typed.value().find('{') == std::string::npos) return translation.set("--rope-scaling", typed.value());
  rewrite_rope(typed.flag, json_object_of(typed), translation);
}

void rewrite_generation_source(const Setting& typed, Translation& translation) {
  if (typed.value() == "auto") return translation.skip(typed.flag, "the checkpoint's sampling is the default");
  if (typed.value() != "vllm") refuse_setting(typed, "use --override-generation-config, or --temp and the like");
  translation.defaults.insert(translation.defaults.end(),
                              {{"--temp", {"1"}}, {"--top-k", {"0"}}, {"--top-p", {"1"}}, {"--min-p", {"0"}}});
}

void rewrite_generation_changes(const Setting& typed, Translation& translation) {
  const Json changes = json_object_of(typed);
  for (const auto& [name, value] : changes.items()) {
    std::string flag = name == "max_new_tokens" ? "--n-predict" : "--" + name;
    std::replace(flag.begin(), flag.end(), '_', '-');
    if (!has_word("--temperature --top-k --top-p --min-p --repetition-penalty --presence-penalty --frequency-penalty "
                  "--n-predict",
                  flag))
      refuse_setting({typed.flag, {"with " + name}},
                     "it takes the temperature, the filters, the penalties and max_new_tokens");
    translation.set(flag, text_of_member(value));
  }
}

// vLLM serves each adapter under a name of its own, beside the bare model.
void rewrite_adapters(const Setting& typed, Translation& translation) {
  if (typed.values.size() > 1 || translation.find("--lora") != nullptr)
    throw RequestError("{} with several adapters is not supported: a server has one model; start one for each",
                       typed.flag);
  const size_t equals = typed.value().find('=');
  Json adapter = {{"name", typed.value().substr(0, equals)},
                  {"path", equals == std::string::npos ? "" : typed.value().substr(equals + 1)}};
  if (typed.value().starts_with('{')) adapter = json_object_of(typed);
  const std::string name = text_of_member(adapter.value("name", Json("")));
  const std::string path = text_of_member(adapter.value("path", Json("")));
  if (name.empty() || path.empty())
    throw RequestError("{} must be like NAME=PATH, not \"{}\"", typed.flag, typed.value());
  translation.set("--lora", path);
  translation.overrides.push_back({"--alias", {name}});
  translation.notes.push_back(
      fmt::format("{} is read as --lora: every request gets {}, and none the bare model", typed.flag, name));
}

void rewrite_origin_list(const Setting& typed, Translation& translation) {
  const Json origins = Json::parse(typed.value(), nullptr, false);
  const auto is_text = [](const Json& origin) { return origin.is_string(); };
  if (!origins.is_array() || !std::all_of(origins.begin(), origins.end(), is_text))
    throw RequestError("{} must be a JSON array of texts, not {}", typed.flag, typed.value());
  for (const Json& origin : origins) translation.set("--allow-origin", origin.get<std::string>());
}

}  // namespace

std::span<const RewrittenFlag> vllm_rewrites() {
  using enum FlagValues;
  static constexpr RewrittenFlag kFlags[]{
      {"--max-model-len", "--ctx-size", one, rewrite_model_length},
      {"--max-num-batched-tokens", "--ubatch-size", one,
       [](const Setting& typed, Translation& made) { made.set("--ubatch-size", expand_suffix(typed.value())); }},
      {"--kv-cache-dtype", "--cache-type-k", one, rewrite_cache_dtype},
      {"-q --quantization", "--weights", one, rewrite_quantisation},
      {"--download-dir", "--model", one,
       [](const Setting& typed, Translation&) { setenv("HF_HUB_CACHE", typed.value().c_str(), 1); }},
      {"-sc --speculative-config", "--spec-type", one, rewrite_speculation},
      {"--hf-overrides", "--rope-scaling", one,
       [](const Setting& typed, Translation& made) { rewrite_configuration(typed.flag, json_object_of(typed), made); }},
      {"--rope-scaling", "--rope-scaling", one, rewrite_rope_scaling},
      {"--rope-theta", "--rope-scaling", one,
       [](const Setting& typed, Translation& made) { made.set("--rope-freq-base", typed.value()); }},
      {"--generation-config", "--temp", one, rewrite_generation_source},
      {"--override-generation-config", "--temp", one, rewrite_generation_changes},
      {"--lora-modules", "--alias", several, rewrite_adapters},
      {"--served-model-name", "--alias", several,
       [](const Setting& typed, Translation& made) { made.set("--alias", typed.value()); }},
      {"--api-key", "--api-key", several,
       [](const Setting& typed, Translation& made) {
         for (const std::string& key : typed.values) {
           // CLI11 would drop it, and leave the server open.
           if (key.find_first_not_of(",[]") == std::string::npos) throw RequestError("an API key must not be empty");
           made.set("--api-key", key);
         }
       }},
      {"--allowed-media-domains", "--allowed-media-domains", several,
       [](const Setting& typed, Translation& made) {
         for (const std::string& host : typed.values) made.set("--allowed-media-domains", host);
       }},
      {"--allowed-origins", "--allow-origin", one, rewrite_origin_list}};
  return kFlags;
}

}  // namespace weir
