// Every flag of every command. CLI11 is slow to compile, so no other file sees it.

#include <CLI/CLI.hpp>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>

#include "base/log.h"
#include "cli/commands.h"
#include "engine/drafter.h"

namespace weir {
namespace {

constexpr int kLargestCount = std::numeric_limits<int>::max();

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec != std::errc() || result.ptr != text.data() + text.size()) return std::nullopt;
  return value;
}

// CLI11's own conversion reads 010 as eight, and lets NaN through a range.
template <typename Number>
CLI::Option* add_number(CLI::App& command, const std::string& names, const std::string& description, Number lowest,
                        Number highest, const std::function<void(Number)>& take) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  const auto parse = [=](const std::string& text) {
    const std::optional<Number> value = parse_number<Number>(text);
    if (value && *value >= lowest && *value <= highest) return take(*value);
    throw RequestError("{} must be {} from {} to {}, not \"{}\"", names.substr(names.find("--")),
                       kWhole ? "an integer" : "a number", lowest, highest, text);
  };
  return command.add_option_function<std::string>(names, parse, description)->type_name(kWhole ? "N" : "X");
}

template <typename Number, typename Target>
void add_setting(CLI::App& command, const std::string& names, Target& target, Number lowest, Number highest,
                 const std::string& description) {
  add_number<Number>(command, names, description, lowest, highest, [&target](Number value) { target = value; });
}

// As in llama.cpp, 0 and -1 ask for the default.
void add_automatic(CLI::App& command, const std::string& names, int& target, int highest,
                   const std::string& description) {
  add_number<int>(command, names, description, -1, highest, [&target](int value) {
    if (value > 0) target = value;
  });
}

void add_seconds(CLI::App& command, const std::string& names, std::chrono::milliseconds& target,
                 const std::string& description) {
  add_number<double>(command, names, fmt::format("{} (default {})", description, target.count() / 1000), 0.001, 86400,
                     [&target](double seconds) { target = std::chrono::milliseconds(std::llround(seconds * 1000)); })
      ->type_name("SECONDS");
}

// A bare switch means on, and "auto" means nothing.
void add_switch(CLI::App& command, const std::string& names, const std::string& description,
                const std::function<void(bool)>& take) {
  const auto parse = [=](const std::string& text) {
    if (text.empty() || text == "on" || text == "off") return take(text != "off");
    if (text != "auto") throw RequestError("{} must be on, off or auto, not \"{}\"", names, text);
  };
  command.add_option_function<std::string>(names, parse, description)->expected(0, 1)->type_name("on|off|auto");
}

CacheType parse_cache_type(std::string_view flag, std::string_view name) {
  if (const std::optional<CacheType> type = find_cache_type(name)) return *type;
  throw RequestError("{} must be one of {}, not \"{}\"", flag, cache_type_names(), name);
}

template <typename Target>
void add_cache_type(CLI::App& command, const std::string& flag, Target& target, const std::string& description) {
  const auto take = [flag, &target](const std::string& name) { target = parse_cache_type(flag, name); };
  command.add_option_function<std::string>(flag, take, description)->type_name("TYPE");
}

// Empty for a user without a home.
std::filesystem::path pipeline_folder() {
  for (const auto& [name, below] : {std::pair{"XDG_CACHE_HOME", "weir"}, {"HOME", ".cache/weir"}})
    if (const char* folder = std::getenv(name); folder != nullptr && *folder == '/')
      return std::filesystem::path(folder) / below;
  return {};
}

// llama.cpp's spellings, none and Vulkan0, work too.
void parse_device(const std::string& typed, DeviceOptions& device) {
  const std::string name = boost::to_lower_copy(typed, std::locale::classic());
  device.index.reset();
  if (name == "auto" || name == "cpu" || name == "none") {
    device.kind = name == "auto" ? DeviceKind::automatic : DeviceKind::cpu;
    return;
  }
  device.kind = DeviceKind::vulkan;
  if (name == "vulkan") return;
  if (name.starts_with("vulkan")) device.index = parse_number<uint16_t>(name.substr(name[6] == ':' ? 7 : 6));
  if (!device.index) throw RequestError("--device must be auto, cpu, vulkan or vulkan:N, not \"{}\"", typed);
}

std::optional<int> parse_gpu_layers(const std::string& text) {
  if (text == "auto" || text == "-1") return std::nullopt;
  if (text == "all") return kLargestCount;
  if (const std::optional<int> count = parse_number<int>(text); count && *count >= 0) return count;
  throw RequestError("--n-gpu-layers must be a number of layers, all or auto, not \"{}\"", text);
}

void add_device_flags(CLI::App& command, DeviceOptions& device) {
  device.pipeline_folder = pipeline_folder();
  command
      .add_option_function<std::string>(
          "--device", [&device](const std::string& name) { parse_device(name, device); },
          "(-dev) Where it runs; auto takes a real GPU if there is one")
      ->type_name("auto|cpu|vulkan[:N]");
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
}

// What it takes to run a model at all.
void add_loading_flags(CLI::App& command, ModelFlags& flags) {
  EngineOptions& engine = flags.engine;
  const auto take_name = [&flags](const std::string& name) {
    if (name.empty()) throw RequestError("--model is empty");
    flags.name = name;
  };
  command
      .add_option_function<std::string>("-m,--model", take_name, "A GGUF file, a folder, org/repo or org/repo:QUANT")
      ->type_name("MODEL");
  const auto take_weights = [&engine](const std::string& type) {
    if (type != "q8_0" && type != "q4_0") throw RequestError("--weights must be q8_0 or q4_0, not \"{}\"", type);
    engine.weights = type == "q8_0" ? WeightType::q8_0 : WeightType::q4_0;
  };
  command.add_option_function<std::string>("--weights", take_weights, "Quantise floating-point weights at load")
      ->type_name("q8_0|q4_0");
  command.add_option("--tokenizer", engine.tokenizer, "Use this folder's tokenizer.json")->type_name("FOLDER");
  command.add_option("--chat-template-file", flags.chat_template, "Use this Jinja template")->type_name("FILE");
  add_automatic(command, "-t,--threads", engine.threads, 1024, "Threads (default: the physical cores)");
  add_device_flags(command, engine.device);
  add_cache_type(command, "--cache-type-k", engine.cache_types.all.keys,
                 fmt::format("(-ctk) How keys are stored: {}", cache_type_names()));
  add_cache_type(command, "--cache-type-v", engine.cache_types.all.values, "(-ctv) How values are stored");
  add_cache_type(command, "--cache-type-window", engine.cache_types.windowed,
                 "How layers with a sliding window store both (default: as the others)");
}

void add_drafting_flags(CLI::App& command, EngineOptions& engine) {
  const auto take_type = [&engine](const std::string& name) {
    const std::map<std::string, DraftType> types{
        {"none", DraftType::none}, {"ngram", DraftType::ngram}, {"mtp", DraftType::mtp}};
    if (!types.contains(name)) throw RequestError("--spec-type must be none, ngram or mtp, not \"{}\"", name);
    engine.draft_type = types.at(name);
  };
  command.add_option_function<std::string>("--spec-type", take_type, "Draft tokens from the context, or with a head")
      ->type_name("none|ngram|mtp");
  const auto take_head = [&engine](const std::string& path) {
    if (path.empty()) throw RequestError("--mtp-head is empty");
    engine.draft_head = path;
  };
  command.add_option_function<std::string>("--mtp-head", take_head, "Draft with this head (default: the model's own)")
      ->type_name("PATH");
  add_automatic(command, "--draft-length", engine.draft_length, kLongestDraft, "Tokens in a draft (default: adapts)");
}

void add_model_flags(CLI::App& command, ModelFlags& flags) {
  EngineOptions& engine = flags.engine;
  add_loading_flags(command, flags);
  add_setting(command, "-c,--ctx-size", engine.context, 0, kLargestCount,
              "Tokens in the pool that all requests share (default: the most that fits)");
  add_automatic(command, "--parallel", engine.parallel, 1024,
                fmt::format("(-np) Requests that run at once (default {})", engine.parallel));
  add_setting(command, "--ubatch-size", engine.chunk, 1, 65536,
              fmt::format("(-ub) The most tokens in one step (default {})", engine.chunk));
  add_setting(command, "--cache-ram", engine.cache_mebibytes, -1, 1 << 30,
              "MiB for the state of past requests; 0 is none, -1 all that fits (default: up to half of that)");
  command.add_option("--cache-dir", engine.cache_folder, "Keep that state here across restarts")->type_name("FOLDER");
  add_setting(command, "--cache-disk", engine.cache_folder_mebibytes, 1, 1 << 30,
              fmt::format("MiB that --cache-dir may hold (default {})", engine.cache_folder_mebibytes));
  add_drafting_flags(command, engine);
  add_switch(command, "--flash-attn", "(-fa) Changes nothing: attention is always fused", [](bool fused) {
    if (!fused) logger().warn("--flash-attn off changes nothing: attention is always fused");
  });
}

// llama.cpp's spelling: 15+1.5, 15-2 or 15-inf.
std::pair<Token, float> parse_logit_bias(std::string_view text) {
  if (const size_t sign = text.find_first_of("+-"); sign != std::string_view::npos) {
    const std::optional<Token> token = parse_number<Token>(text.substr(0, sign));
    const std::optional<float> bias = parse_number<float>(text.substr(text[sign] == '+' ? sign + 1 : sign));
    if (token && bias && *bias < std::numeric_limits<float>::infinity()) return {*token, *bias};
  }
  throw RequestError("--logit-bias must be a token id and a bias, such as 15+1.5 or 15-inf, not \"{}\"", text);
}

void add_sampling_flags(CLI::App& command, SamplingFlags& flags) {
  add_setting(command, "--temp,--temperature", flags.temperature, 0.f, 100.f, "0 takes the likeliest token");
  add_setting(command, "--top-k", flags.top_k, -1, kLargestCount, "Keep this many tokens; 0 keeps all");
  add_setting(command, "--top-p", flags.top_p, 0.f, 1.f, "Keep the likeliest tokens up to this probability");
  add_setting(command, "--min-p", flags.min_p, 0.f, 1.f, "Drop tokens below this share of the likeliest");
  add_setting(command, "--repeat-penalty", flags.repetition_penalty, 0.01f, 100.f,
              "Penalise tokens of the prompt and the reply; 1 is none");
  add_setting(command, "--presence-penalty", flags.presence_penalty, -2.f, 2.f, "Penalise tokens of the reply once");
  add_setting(command, "--frequency-penalty", flags.frequency_penalty, -2.f, 2.f,
              "Penalise tokens of the reply for each use");
  const auto take_bias = [&flags](const std::string& text) { flags.logit_bias.push_back(parse_logit_bias(text)); };
  command.add_option("-l,--logit-bias", "Bias a token, as in 15+1.5 or 15-inf; may be repeated")
      ->each(take_bias)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("TOKEN+BIAS");
  add_number<int64_t>(command, "-s,--seed", "Seed for sampling (default -1: random)", -1,
                      std::numeric_limits<int64_t>::max(), [&flags](int64_t seed) {
                        if (seed >= 0) flags.seed = seed;
                      });
  add_setting(command, "-n,--n-predict,--predict", flags.max_tokens, -1, kLargestCount,
              "The most tokens in a reply; -1 is no limit");
  command.add_flag("--strict-format", flags.strict_format, "Allow only well-formed thoughts and tool calls in chat");
}

void add_run_flags(CLI::App& command, RunOptions& options) {
  command.add_option_function<std::string>(
      "-p,--prompt", [&options](const std::string& text) { options.prompt = text; }, "Answer this and exit");
  command
      .add_option_function<std::string>(
          "-f,--file", [&options](const std::string& path) { options.file = path; },
          "Answer this file's text, after any -p, and exit; - is standard input")
      ->type_name("FILE");
  command.add_option("--system-prompt,--system", options.system, "(-sys) The system prompt");
  add_switch(command, "--think,--reasoning", "Whether the model thinks first (default: as its template says)",
             [&options](bool thinking) { options.thinking = thinking; });
  add_model_flags(command, options.model);
  add_sampling_flags(command, options.sampling);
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
  add_model_flags(command, options.model);
  add_sampling_flags(command, options.sampling);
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
  command.add_option("--types", "Pairs to measure, as in q8_0,q8_0:turbo3 (default: -ctk and -ctv, or every type)")
      ->each(take_pair)
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("KEYS[:VALUES],...");
  command.add_flag("--raw", options.raw, "Give the model the bare text, not a chat in which it is the reply");
  command.add_flag("--json", options.json, "Print JSON instead of a table");
  add_loading_flags(command, options.model);
}

// llama.cpp has short flags of several letters, which CLI11 would read as one letter and its value.
void expand_short_flags(const CLI::App& command, std::vector<std::string>& arguments) {
  const std::map<std::string, std::string> long_names = {
      {"-np", "--parallel"},       {"-ub", "--ubatch-size"}, {"-fa", "--flash-attn"},    {"-hf", "--model"},
      {"-sys", "--system-prompt"}, {"-to", "--timeout"},     {"-cram", "--cache-ram"},   {"-ctk", "--cache-type-k"},
      {"-ctv", "--cache-type-v"},  {"-dev", "--device"},     {"-ngl", "--n-gpu-layers"}, {"-cmoe", "--cpu-moe"},
      {"-ncmoe", "--n-cpu-moe"}};
  for (size_t index = 1; index < arguments.size(); ++index) {
    std::string& argument = arguments[index];
    if (!argument.starts_with('-')) continue;
    const auto known = long_names.find(argument);
    const CLI::Option* option = command.get_option_no_throw(known == long_names.end() ? argument : known->second);
    if (option) {
      if (known != long_names.end()) argument = known->second;
      index += option->get_items_expected_min();  // a value is never a flag, whatever it looks like
    } else if (argument.find_first_of("=0123456789") == std::string::npos) {
      throw RequestError("unknown option {0}; see `weir {1} --help`", argument, command.get_name());
    }
  }
}

}  // namespace

int dispatch_command(std::vector<std::string> arguments) {
  CLI::App program("Runs Gemma 4 and Qwen3.5/3.6 on this machine.", "weir");
  program.set_version_flag("--version", "weir " WEIR_VERSION);
  program.option_defaults()->take_last();
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(38);

  RunOptions run_options;
  ServeOptions serve_options;
  BenchOptions bench_options;
  QualityOptions quality_options;
  DevicesOptions devices_options{.pipeline_folder = pipeline_folder()};
  CLI::App* run = program.add_subcommand("run", "Chat in the terminal, or answer one prompt");
  CLI::App* serve = program.add_subcommand("serve", "Serve OpenAI's and Anthropic's HTTP APIs");
  CLI::App* bench = program.add_subcommand("bench", "Measure prefill and decode against this machine's limits");
  CLI::App* quality = program.add_subcommand("quality", "Measure what smaller cache types cost on a text");
  CLI::App* devices = program.add_subcommand("devices", "List the CPU and the GPUs");
  devices->add_flag("--check", devices_options.check, "Compare every kernel of each GPU with the CPU");
  add_run_flags(*run, run_options);
  add_serve_flags(*serve, serve_options);
  add_bench_flags(*bench, bench_options);
  add_quality_flags(*quality, quality_options);

  const std::string first = arguments.empty() ? "--help" : arguments.front();
  const auto named = program.get_subcommands([&](CLI::App* command) { return command->get_name() == first; });
  if (!named.empty()) {
    expand_short_flags(*named.front(), arguments);
  } else if (program.get_option_no_throw(first)) {
    arguments = {first};
  } else {
    throw RequestError("unknown command \"{}\"; the commands are run, serve, bench, quality and devices", first);
  }
  try {
    program.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));  // CLI11 reads from the back
  } catch (const CLI::Success& finished) {
    return program.exit(finished);
  }
  if (run->parsed()) return run_command(run_options);
  if (serve->parsed()) return serve_command(serve_options);
  if (quality->parsed()) return quality_command(quality_options);
  if (devices->parsed()) return devices_command(devices_options);
  return bench_command(bench_options);
}

}  // namespace weir
