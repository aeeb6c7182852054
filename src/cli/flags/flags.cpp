#include "cli/flags/flags.h"

#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "base/log.h"
#include "base/os/resources.h"
#include "base/utf8.h"
#include "cli/flags/flag_types.h"
#include "cli/launch/agents.h"
#include "cli/terminal/input_text.h"
#include "engine/drafting/drafter.h"
#include "engine/loading/option_names.h"

namespace weir {
namespace {

// A heading in the help, over the flags that follow.
void begin_group(CLI::App& command, const std::string& name) { command.option_defaults()->group(name); }

void add_memory_limit(CLI::App& command) {
  const auto take = [](const std::string& typed) {
    const std::string text = ascii_lower(typed);
    const size_t unit = std::min(text.find_first_of("mgt"), text.size());
    const std::optional<double> number = parse_number<double>(std::string_view(text).substr(0, unit));
    const std::string rest = text.substr(std::min(unit + 1, text.size()));
    if (unit == text.size() || !number || !(*number > 0 && *number < 1e6) ||
        (!rest.empty() && rest != "b" && rest != "ib"))
      throw RequestError("--memory must be a size such as 12G, 1.5G or 800M, not {}", quote(typed));
    const int bits = text[unit] == 'm' ? 20 : text[unit] == 'g' ? 30 : 40;
    limit_memory(static_cast<size_t>(std::ceil(std::ldexp(*number, bits))));
  };
  command
      .add_option_function<std::string>("--memory", take,
                                        "The most that the process uses, such as 12G (default: what is free)")
      ->type_name("SIZE");
}

template <typename Target>
void add_cache_type(CLI::App& command, const std::string& flag, Target& target, const std::string& description) {
  const auto take = [flag, &target](const std::string& name) { target = parse_cache_type(flag, name); };
  command.add_option_function<std::string>(flag, take, description)->type_name("TYPE");
}

std::optional<int> parse_gpu_layers(const std::string& text) {
  if (text == "auto" || text == "-1") return std::nullopt;
  if (text == "all") return kLargestCount;
  if (const std::optional<int> count = parse_number<int>(text); count && *count >= 0) return count;
  throw RequestError("--n-gpu-layers must be a number of layers, all or auto, not \"{}\"", text);
}

void add_device_flags(CLI::App& command, ModelFlags& flags) {
  DeviceOptions& device = flags.engine.device;
  begin_group(command, "Devices");
  add_automatic(command, "-t,--threads", flags.threads, 1024,
                "Threads (default: the physical cores, without very slow ones)");
  command
      .add_option_function<std::string>(
          "--device", [&device](const std::string& name) { parse_device(name, device); },
          "(-dev) Where it runs; auto takes a GPU that is faster than the CPU")
      ->type_name("auto|cpu|vulkan[:N,...]");
  command
      .add_option_function<std::string>(
          "--tensor-split", [&device](const std::string& text) { device.shares = parse_gpu_shares(text); },
          "(-ts) Each GPU's share of the layers (default: by its free memory)")
      ->type_name("N,N,...");
  command
      .add_option_function<std::string>(
          "--n-gpu-layers,--gpu-layers",
          [&device](const std::string& text) { device.gpu_layers = parse_gpu_layers(text); },
          "(-ngl) The last layers that a GPU holds (default: as many as fit)")
      ->type_name("N|all|auto");
  command.add_flag_callback(
      "--cpu-moe", [&device] { device.cpu_expert_layers = kLargestCount; }, "(-cmoe) Keep all experts on the CPU");
  add_setting(command, "--n-cpu-moe", device.cpu_expert_layers, 0, kLargestCount,
              "(-ncmoe) Keep the experts of the first N layers on the CPU");
  command.add_flag_callback(
      "--no-op-offload", [&device] { device.streams = false; }, "Never send the CPU's weights to the GPU for a prompt");
}

void add_model_name(CLI::App& command, std::string& target) {
  const auto take = [&target](const std::string& name) {
    if (name.empty()) throw RequestError("--model is empty");
    target = name;
  };
  command
      .add_option_function<std::string>("-m,--model", take,
                                        "(-hf) A GGUF file, a folder, org/repo[:QUANT], its URL, or Ollama's name")
      ->type_name("MODEL");
  command.add_option_function<std::string>("MODEL", take, "The same as -m")->type_name("")->excludes("--model");
}

// What it takes to read a model at all.
void add_loading_flags(CLI::App& command, ModelFlags& flags) {
  EngineOptions& engine = flags.engine;
  begin_group(command, "Model");
  add_model_name(command, flags.name);
  const auto take_weights = [&engine](const std::string& type) { engine.weights = parse_weights(type); };
  command.add_option_function<std::string>("--weights", take_weights, "Quantise floating-point weights at load")
      ->type_name("q8_0|q4_0");
  command.add_option("--tokenizer", engine.tokenizer, "Use this folder's tokenizer.json")->type_name("FOLDER");
  command.add_option("--chat-template-file", flags.chat_template.file, "Use this Jinja template")->type_name("FILE");
  add_model_change_flags(command, engine);
  add_media_flags(command, engine.media);
  begin_group(command, "Context and cache");
  add_cache_type(command, "--cache-type-k", engine.cache_types.all.keys,
                 fmt::format("(-ctk) How keys are stored: {}", cache_type_names()));
  add_cache_type(command, "--cache-type-v", engine.cache_types.all.values, "(-ctv) How values are stored");
  add_cache_type(command, "--cache-type-window", engine.cache_types.windowed,
                 "How layers with a sliding window store both (default: as the others)");
}

void add_drafting_flags(CLI::App& command, EngineOptions& engine) {
  begin_group(command, "Drafting");
  const auto take_type = [&engine](const std::string& name) { engine.drafter = &find_drafter(name); };
  command
      .add_option_function<std::string>("--spec-type", take_type, "How to draft tokens (default: auto, in every way)")
      ->type_name(drafter_names());
  const auto take_head = [&engine](const std::string& path) {
    if (path.empty()) throw RequestError("--mtp-head is empty");
    engine.draft_head = path;
  };
  command
      .add_option_function<std::string>("--mtp-head", take_head,
                                        "The draft head (default: the model's own, or one beside it)")
      ->type_name("PATH");
  add_automatic(command, "--draft-length", engine.draft_length, kLongestDraft, "Tokens in a draft (default: adapts)");
}

void add_workload_flags(CLI::App& command, EngineOptions& engine) {
  add_setting(command, "-c,--ctx-size", engine.context, 0, kLargestCount,
              "Tokens in the pool that all requests share (default: the most that fits)");
  add_automatic(command, "--parallel", engine.parallel, 1024,
                fmt::format("(-np) Requests that run at once (default {})", engine.parallel));
  add_setting(command, "--ubatch-size", engine.chunk, 1, 65536,
              fmt::format("(-ub) The most tokens in one step (default {})", engine.chunk));
}

void add_model_flags(CLI::App& command, ModelFlags& flags) {
  EngineOptions& engine = flags.engine;
  add_loading_flags(command, flags);
  add_workload_flags(command, engine);
  add_setting(command, "--cache-ram", engine.cache_mebibytes, -1, 1 << 30,
              "(-cram) MiB for past requests; 0 is none, -1 all that fits (default: up to half)");
  add_memory_limit(command);
  command.add_option("--cache-dir", engine.cache_folder, "Keep that state here across restarts")->type_name("FOLDER");
  add_setting(command, "--cache-disk", engine.cache_folder_mebibytes, 1, 1 << 30,
              fmt::format("MiB that --cache-dir may hold (default {})", engine.cache_folder_mebibytes));
  add_drafting_flags(command, engine);
  add_device_flags(command, flags);
  add_switch(command, "--flash-attn", "(-fa) Changes nothing: attention is always fused", [](bool fused) {
    if (!fused) logger().warn("--flash-attn off changes nothing: attention is always fused");
  });
}

// One on each line. Lines that start with # are comments.
void read_keys(const std::string& path, std::vector<std::string>& keys) {
  const size_t known = keys.size();
  std::istringstream lines(read_input_text(path));
  for (std::string line; std::getline(lines, line);) {
    boost::trim(line, std::locale::classic());
    if (!line.empty() && !line.starts_with('#')) keys.push_back(line);
  }
  if (keys.size() == known) throw RequestError("{}: it holds no API key", path);
}

void add_access_flags(CLI::App& command, AccessOptions& access) {
  begin_group(command, "Access");
  const auto add_to = [](std::vector<std::string>& list) {
    return [&list](const std::string& value) { list.push_back(value); };
  };
  add_list(command, "--api-key", "Ask clients for this key, or for one of several", add_to(access.keys))
      ->delimiter(',')
      ->type_name("KEY,...");
  add_list(command, "--api-key-file", "The same, with a key on each line", [&access](const std::string& path) {
    read_keys(path, access.keys);
  })->type_name("FILE");
  add_list(command, "--allow-origin", "Let pages of this origin call, or * for all", add_to(access.origins))
      ->delimiter(',')
      ->type_name("URL,...");
  add_list(command, "--allow-host", "Answer to this public name without a key, or * for all", add_to(access.hosts))
      ->delimiter(',')
      ->type_name("NAME,...");
  command.add_flag("--no-ui", access.hides_page, "Serve no chat page");
  command.add_flag("--no-slots", access.hides_slots, "Do not serve /slots");
}

void add_catalog_flags(CLI::App& command, ServeOptions& options) {
  begin_group(command, "Several models");
  command.add_option("--models-dir", options.models_folder, "Also offer the models in this folder")
      ->type_name("FOLDER");
  command.add_option("--models-preset", options.presets, "An INI file with flags for each model")->type_name("FILE");
  add_setting(command, "--models-max", options.most_models, 0, 1024,
              fmt::format("The most models in memory; 0 is no limit (default {})", options.most_models));
  add_number<double>(
      command, "--sleep-idle-seconds", "Unload a model that is idle this long (default -1: never)", -1, 1e9,
      [&options](double seconds) { options.idle_stay = seconds < 0 ? kForEver : Stay(std::llround(seconds * 1000)); })
      ->type_name("SECONDS");
}

}  // namespace

void add_run_flags(CLI::App& command, RunOptions& options) {
  command.add_option_function<std::string>(
      "-p,--prompt", [&options](const std::string& text) { options.prompt = text; }, "Answer this and exit");
  add_list(command, "-f,--file", "Answer about this text, image or sound, and exit; - is standard input",
           [&options](const std::string& path) { options.files.push_back(path); })
      ->type_name("FILE");
  command.add_option("--system-prompt,--system", options.system, "(-sys) The system prompt");
  add_model_flags(command, options.model);
  add_reply_flags(command, options.sampling, options.model.chat_template.text);
}

void add_serve_flags(CLI::App& command, ServeOptions& options) {
  options.model.engine.log_cache_misses = true;
  const auto take_host = [&options](const std::string& host) {
    if (host.empty()) throw RequestError("--host is empty");  // which the resolver would read as every interface
    options.http.host = host;
  };
  command.add_option_function<std::string>("--host", take_host,
                                           fmt::format("The address to listen on (default {})", options.http.host));
  add_setting(command, "--port", options.http.port, 0, 65535,
              fmt::format("The port; 0 takes a free one (default {})", options.http.port));
  command.add_option("-a,--alias", options.alias, "The model's name in responses");
  add_seconds(command, "--timeout", options.http.patience, "(-to) Drop a client that stalls this long");
  add_seconds(command, "--ping-interval", options.ping_interval, "The longest silence in a stream");
  add_seconds(command, "--shutdown-timeout", options.shutdown_patience, "How long SIGTERM waits for replies");
  command.add_flag("-v,--verbose", options.verbose, "Log more, with errors that may quote a client's text");
  add_access_flags(command, options.access);
  add_list(command, "--allowed-media-domains", "Fetch the URLs of images and audio from these hosts (default: none)",
           [&options](const std::string& host) { options.media_domains.push_back(host); })
      ->delimiter(',')
      ->type_name("HOST,...");
  add_catalog_flags(command, options);
  add_model_flags(command, options.model);
  add_reply_flags(command, options.sampling, options.model.chat_template.text);
}

void add_launch_flags(CLI::App& command, LaunchOptions& options) {
  std::vector<std::string> names;
  for (const Agent& agent : agents()) names.emplace_back(agent.name);
  command.add_option("AGENT", options.agent, "Its own arguments follow a --")
      ->required()
      ->check(CLI::IsMember(names).description(""))
      ->type_name(fmt::format("{}", fmt::join(names, "|")));
  add_serve_flags(command, options.serve);
}

void add_preset_flags(CLI::App& command, ModelSettings& settings) {
  command.option_defaults()->take_last();
  add_model_flags(command, settings.model);
  add_reply_flags(command, settings.sampling, settings.model.chat_template.text);
  command.remove_option(command.get_option("--memory"));  // the whole process's
}

void add_bench_flags(CLI::App& command, BenchOptions& options) {
  add_setting(command, "-p,--n-prompt", options.prompt_tokens, 1, 1 << 24,
              fmt::format("Tokens to prefill (default {})", options.prompt_tokens));
  add_setting(command, "-n,--n-gen", options.generated_tokens, 1, 1 << 24,
              fmt::format("Tokens to decode (default {})", options.generated_tokens));
  add_setting(command, "-r,--repetitions", options.repetitions, 1, 1000,
              fmt::format("Runs to take the median of (default {})", options.repetitions));
  add_model_flags(command, options.model);
}

void add_quality_flags(CLI::App& command, QualityOptions& options) {
  command.add_option("-f,--file", options.file, "The text to measure on; - is standard input")
      ->type_name("FILE")
      ->required();
  add_setting(command, "-c,--ctx-size", options.piece_tokens, 4, 1 << 24,
              fmt::format("Tokens in each piece of the text (default {})", options.piece_tokens));
  add_setting(command, "--chunks", options.pieces, 1, kLargestCount,
              fmt::format("The most pieces to measure (default {})", options.pieces));
  const auto take_pair = [&options](const std::string& pair) {
    const size_t colon = pair.find(':');
    const CacheType keys = parse_cache_type("--types", pair.substr(0, colon));
    options.types.push_back(
        {keys, colon == std::string::npos ? keys : parse_cache_type("--types", pair.substr(colon + 1))});
  };
  add_list(command, "--types", "Pairs to measure, as in q8_0,q8_0:turbo3 (default: -ctk and -ctv, or every type)",
           take_pair)
      ->delimiter(',')
      ->type_name("KEYS[:VALUES],...");
  command.add_flag("--raw", options.raw, "Give the model the bare text, not a chat in which it is the reply");
  command.add_flag("--json", options.json, "Print JSON instead of a table");
  add_loading_flags(command, options.model);
  add_device_flags(command, options.model);
}

void add_pull_flags(CLI::App& command, ModelFlags& flags) {
  add_model_name(command, flags.name);
  add_media_flags(command, flags.engine.media);
}

void add_inspect_flags(CLI::App& command, InspectOptions& options) {
  command.add_flag("--tensors", options.tensors, "Print every tensor's type and shape instead");
  command.add_flag("--template", options.chat_template, "Print the chat template instead")->excludes("--tensors");
  add_loading_flags(command, options.model);
  add_workload_flags(command, options.model.engine);
}

std::string_view flag_of(Option named) {
  using namespace option;
  constexpr std::pair<Option, std::string_view> kFlags[]{{kAdapter, "--lora"},
                                                         {kAllowedHost, "--allow-host"},
                                                         {kAllowedOrigin, "--allow-origin"},
                                                         {kApiKey, "--api-key"},
                                                         {kCacheFolder, "--cache-dir"},
                                                         {kCacheFolderSize, "--cache-disk"},
                                                         {kCacheMemory, "--cache-ram"},
                                                         {kChunk, "-ub"},
                                                         {kContext, "-c"},
                                                         {kDevice, "--device"},
                                                         {kDraftHead, "--mtp-head"},
                                                         {kDraftLength, "--draft-length"},
                                                         {kDraftType, "--spec-type"},
                                                         {kEmbeddingTable, "--ple"},
                                                         {kGpuLayers, "-ngl"},
                                                         {kGpuShares, "--tensor-split"},
                                                         {kMemory, "--memory"},
                                                         {kHiddenSlots, "--no-slots"},
                                                         {kImageLeast, "--image-min-tokens"},
                                                         {kImageMost, "--image-max-tokens"},
                                                         {kMediaDomains, "--allowed-media-domains"},
                                                         {kModel, "-m alone"},
                                                         {kParallel, "-np"},
                                                         {kProjector, "--mmproj"},
                                                         {kTemplateFile, "--chat-template-file"},
                                                         {kTemplateText, "--chat-template"},
                                                         {kThreads, "-t"},
                                                         {kTokenizer, "--tokenizer"},
                                                         {kVerbose, "--verbose"},
                                                         {kWeights, "--weights"},
                                                         {kWindowCacheType, "--cache-type-window"}};
  for (const auto& [known, flag] : kFlags)
    if (known == named) return flag;
  return named.name;
}

}  // namespace weir
