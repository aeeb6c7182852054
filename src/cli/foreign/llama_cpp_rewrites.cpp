// The flags of llama-server that weir has in another shape.
#include <cstdlib>
#include <regex>

#include "cli/flags/flag_types.h"
#include "cli/foreign/foreign_flags.h"
#include "cli/foreign/translation.h"

namespace weir {
namespace {

// llama.cpp adds up its types, while the last of weir's own counts.
void rewrite_draft_types(const Setting& typed, Translation& translation) {
  ForeignDrafting& drafting = translation.drafting;
  if (typed.value().find('-') == std::string::npos) {
    drafting.wants_head = drafting.wants_ngrams = false;
    return translation.set("--spec-type", typed.value());
  }
  for (const std::string& type : split_list(typed.value(), ',')) {
    if (type == "draft-mtp") {
      drafting.wants_head = true;
    } else if (type.starts_with("ngram-")) {
      drafting.wants_ngrams = true;
    } else if (type.starts_with("draft-")) {
      drafting.wants_other = true;
      translation.skip("--spec-type " + type, "weir drafts with mtp or ngram");
    } else {
      translation.set("--spec-type", type);
    }
  }
}

constexpr int kLayersTried = 100;  // more than any of weir's models has

// For how many of the first layers the pattern finds all of the experts' matrices.
int layers_with_matched_experts(const std::string& pattern) try {
  const std::regex compiled(pattern);  // as llama.cpp reads it
  int layer = 0;
  const auto matches = [&](const char* matrix) {
    return std::regex_search(fmt::format("blk.{}.ffn_{}_exps.weight", layer, matrix), compiled);
  };
  while (layer < kLayersTried && matches("up") && matches("gate") && matches("down")) ++layer;
  return layer;
} catch (const std::regex_error&) {
  return 0;
}

void rewrite_tensor_places(const Setting& typed, Translation& translation) {
  for (const std::string& rule : split_list(typed.value(), ',')) {
    const size_t equals = rule.find('=');
    if (equals == std::string::npos) throw RequestError("{} must be like PATTERN=CPU, not \"{}\"", typed.flag, rule);
    const int layers = rule.substr(equals) == "=CPU" ? layers_with_matched_experts(rule.substr(0, equals)) : 0;
    if (layers == 0) {
      translation.skip(typed.flag + " " + rule, "what fits goes on the GPU, unless -ngl or --n-cpu-moe says otherwise");
    } else if (layers == kLayersTried) {
      translation.settings.push_back({"--cpu-moe", {}});
      translation.note_reading({typed.flag, {rule}}, "--cpu-moe");
    } else {
      translation.set("--n-cpu-moe", std::to_string(layers));
      translation.note_reading({typed.flag, {rule}}, fmt::format("--n-cpu-moe {}", layers));
    }
  }
}

void rewrite_devices(const Setting& typed, Translation& translation) {
  const std::string first = typed.value().substr(0, typed.value().find(','));
  const std::string back_end = first.substr(0, first.find_first_of("0123456789"));
  const bool is_foreign = back_end == "CUDA" || back_end == "ROCm" || back_end == "SYCL" || back_end == "MTL";
  const std::string device = is_foreign ? "auto" : typed.value();
  translation.set("--device", device);
  if (device != typed.value())
    translation.note_reading(typed, device + ": weir uses GPUs through Vulkan; see `weir devices`");
}

void rewrite_main_gpu(const Setting& typed, Translation& translation) {
  if (count_of(typed) == 0)
    return translation.skip(typed.flag + " 0", "the best GPU is used, unless --device names one");
  translation.defaults.push_back({"--device", {"vulkan:" + typed.value()}});
}

void rewrite_cache_type(const Setting& typed, Translation& translation) {
  if (typed.value() == "bf16") translation.note_reading(typed, "f16, which has its size");
  translation.set(typed.flag, typed.value() == "bf16" ? "f16" : typed.value());
}

// llama.cpp takes a template or the name of a built-in one, and vLLM a template or a file. The last one counts.
void rewrite_template(const Setting& typed, Translation& translation) {
  std::erase_if(translation.settings, [](const Setting& setting) {
    return setting.flag == "--chat-template" || setting.flag == "--chat-template-file";
  });
  if (typed.flag == "--chat-template-file") return translation.settings.push_back(typed);
  if (typed.value().find("{{") != std::string::npos || typed.value().find("{%") != std::string::npos)
    return translation.set("--chat-template", typed.value());
  if (std::error_code ignored; !std::filesystem::exists(typed.value(), ignored))
    refuse_setting(typed,
                   "it is neither a file nor Jinja, and weir has no built-in templates; leave the model its own");
  translation.set("--chat-template-file", typed.value());
}

void rewrite_metadata(const Setting& typed, Translation& translation) {
  constexpr std::string_view kContext = ".context_length=int:";
  for (const std::string& change : split_list(typed.value(), ',')) {
    const size_t found = change.find(kContext);
    if (found == std::string::npos || found != change.find('.'))
      refuse_setting({typed.flag, {change}},
                     "only context_length can be changed; see --rope-* and --chat-template-file");
    translation.set("--model-context", change.substr(found + kContext.size()));
  }
}

// weir answers to every model name, so the first is enough.
void rewrite_aliases(const Setting& typed, Translation& translation) {
  const std::vector<std::string> names = split_list(typed.value(), ',');
  translation.set("--alias", names.empty() ? "" : names.front());
}

void rewrite_host(const Setting& typed, Translation& translation) {
  if (typed.value().find(',') != std::string::npos || typed.value().ends_with(".sock"))
    refuse_setting(typed, "weir listens on one TCP address; 0.0.0.0 and :: stand for all");
  translation.set("--host", typed.value());
}

void rewrite_origins(const Setting& typed, Translation& translation) {
  if (typed.value() == "localhost")
    return translation.skip(typed.flag, "only the server's own page may call by default");
  translation.set("--allow-origin", typed.value());
}

void rewrite_verbosity(const Setting& typed, Translation& translation) {
  constexpr int kDebug = 5;
  if (count_of(typed) < kDebug) return translation.skip(typed.flag, "the log has one level besides --verbose");
  translation.settings.push_back({"--verbose", {}});
}

void undo_flag(std::string_view flag, const Setting& typed, Translation& translation) {
  if (std::erase_if(translation.settings, [&](const Setting& setting) { return setting.flag == flag; }) == 0)
    translation.skip(typed.flag, "it is the default");
}

}  // namespace

std::span<const RewrittenFlag> llama_cpp_rewrites() {
  using enum FlagValues;
  static constexpr RewrittenFlag kFlags[]{
      {"--version", "--port", none, [](const Setting&, Translation& made) { made.command = "--version"; }},
      {"-cl --cache-list", "--model", none, [](const Setting&, Translation& made) { made.command = "list"; }},
      {"--list-devices", "--model", none, [](const Setting&, Translation& made) { made.command = "devices"; }},
      {"--completion-bash", "--model", none, [](const Setting&, Translation& made) { made.command = "completion"; }},

      {"-hff --hf-file", "--model", one,
       [](const Setting& typed, Translation& made) { made.hub_file = typed.value(); }},
      {"-hft --hf-token", "--model", one,
       [](const Setting& typed, Translation&) { setenv("HF_TOKEN", typed.value().c_str(), 1); }},
      {"--offline", "--model", none, [](const Setting&, Translation&) { setenv("HF_HUB_OFFLINE", "1", 1); }},
      {"--override-kv", "--model-context", one, rewrite_metadata},

      {"--mmproj-auto", "--no-mmproj", none,
       [](const Setting& typed, Translation& made) { undo_flag("--no-mmproj", typed, made); }},
      {"--mmproj-offload", "--no-mmproj", none,
       [](const Setting& typed, Translation& made) { undo_flag("--no-mmproj-offload", typed, made); }},
      {"--image --audio", "--system-prompt", one,
       [](const Setting& typed, Translation& made) {
         for (const std::string& path : split_list(typed.value(), ',')) made.set("--file", path);
       }},

      {"--op-offload", "--device", none,
       [](const Setting& typed, Translation& made) { undo_flag("--no-op-offload", typed, made); }},
      {"--device", "--device", one, rewrite_devices},
      {"-mg --main-gpu", "--device", one, rewrite_main_gpu},
      {"-ot --override-tensor", "--cpu-moe", one, rewrite_tensor_places},
      {"--cache-type-k --cache-type-v", "--cache-type-k", one, rewrite_cache_type},
      {"--no-cache-prompt --no-enable-prefix-caching", "--cache-ram", none,  // the second is vLLM's
       [](const Setting&, Translation& made) {
         made.overrides.push_back({"--cache-ram", {"0"}});
       }},
      {"--kv-unified-per-slot", "--parallel", one,
       [](const Setting& typed, Translation& made) { made.context_per_slot = count_of(typed); }},

      {"--spec-type", "--spec-type", one, rewrite_draft_types},
      {"--spec-default", "--spec-type", none,
       [](const Setting&, Translation& made) { made.drafting.wants_ngrams = true; }},
      {"-md --model-draft --spec-draft-model -hfd -hfrd --hf-repo-draft --spec-draft-hf", "--mtp-head", one,
       [](const Setting& typed, Translation& made) { made.drafting.head = typed.value(); }},
      {"--spec-draft-n-max --draft --draft-n --draft-max", "--draft-length", one,
       [](const Setting& typed, Translation& made) { made.drafting.length = count_of(typed); }},

      {"--chat-template --chat-template-file", "--chat-template", one, rewrite_template},
      {"--chat-template-kwargs", "--think", one,
       [](const Setting& typed, Translation& made) { made.template_arguments.update(json_object_of(typed)); }},
      {"--reasoning-effort", "--think", one,
       [](const Setting& typed, Translation& made) {
         made.template_arguments["reasoning_effort"] = typed.value();
         if (typed.value() == "default") made.template_arguments.erase("reasoning_effort");
       }},
      {"--reasoning-preserve --no-reasoning-preserve", "--think", none,
       [](const Setting& typed, Translation& made) {
         made.template_arguments["preserve_thinking"] = !typed.flag.starts_with("--no-");
       }},

      {"--alias", "--alias", one, rewrite_aliases},
      {"--host", "--host", one, rewrite_host},
      {"--cors-origins", "--allow-origin", one, rewrite_origins},
      {"--sse-ping-interval", "--ping-interval", one,
       [](const Setting& typed, Translation& made) {
         made.set("--ping-interval", parse_number<int>(typed.value()).value_or(1) <= 0 ? "86400" : typed.value());
       }},
      {"--ui --webui", "--no-ui", none,
       [](const Setting& typed, Translation& made) { undo_flag("--no-ui", typed, made); }},
      {"--slots", "--no-slots", none,
       [](const Setting& typed, Translation& made) { undo_flag("--no-slots", typed, made); }},
      {"-lv --verbosity --log-verbosity", "--verbose", one, rewrite_verbosity}};
  return kFlags;
}

}  // namespace weir
