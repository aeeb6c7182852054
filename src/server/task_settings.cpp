#include "server/task_settings.h"

#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "chat/stop_matcher.h"
#include "server/api_error.h"

namespace weir {
namespace {

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
constexpr size_t kMostStopBytes = size_t{64} << 10;
constexpr float kBanningBias = -100;

// llama.cpp bans a token with `false`, and OpenAI with -100.
float read_bias(const Field& field) {
  const bool banned = field.json() == false || field.number(kBanningBias, -kBanningBias) == kBanningBias;
  return banned ? -std::numeric_limits<float>::infinity() : field.json().get<float>();
}

// OpenAI's {"15": 1.5}, or llama.cpp's [[15, 1.5]].
std::vector<std::pair<Token, float>> read_logit_bias(const Field& field, int vocabulary) {
  std::vector<std::pair<Token, float>> biases;
  if (field.json().is_array()) {
    for (const Field& entry : field.elements(vocabulary)) {
      const std::vector<Field> pair = entry.elements(2);
      if (pair.size() != 2) entry.refuse("a token id and its bias");
      biases.emplace_back(static_cast<Token>(pair[0].integer(0, vocabulary - 1)), read_bias(pair[1]));
    }
    return biases;
  }
  for (const auto& [key, bias] : field.members()) {
    Token token = -1;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token < 0 || token >= vocabulary) {
      throw ApiError(400,
                     fmt::format("the keys of {} must be token ids from 0 to {}, not {}", field.path(), vocabulary - 1,
                                 to_wire(key.substr(0, 40))),
                     "invalid_value", field.path());
    }
    biases.emplace_back(token, read_bias(bias));
  }
  return biases;
}

// As in llama.cpp, -1 asks for a random one.
std::optional<uint64_t> read_seed(const Field& field) {
  if (field.json().is_number_unsigned()) return field.json().get<uint64_t>();
  const int64_t seed = field.integer(std::numeric_limits<int64_t>::min(), kUnbounded);
  return seed == -1 ? std::nullopt : std::optional<uint64_t>(seed);
}

Sampling read_sampling(const Field& body, const ServedModel& model) {
  Sampling sampling = model.sampling;
  if (const Field field = body["temperature"]) sampling.temperature = field.number(0, 100);
  if (const Field field = body["top_k"]) sampling.top_k = field.count(-1);
  if (const Field field = body["top_p"]) sampling.top_p = field.number(0, 1);
  if (const Field field = body["min_p"]) sampling.min_p = field.number(0, 1);
  if (const Field field = body["presence_penalty"]) sampling.presence_penalty = field.number(-2, 2);
  if (const Field field = body["frequency_penalty"]) sampling.frequency_penalty = field.number(-2, 2);
  if (const Field field = body.first_of({"repetition_penalty", "repeat_penalty"})) {
    sampling.repetition_penalty = field.number(0.01f, 100);
  }
  if (const Field field = body["logit_bias"]) {
    sampling.logit_bias = read_logit_bias(field, model.engine.facts().vocabulary);
  }
  if (const Field field = body["seed"]) sampling.seed = read_seed(field);
  return sampling;
}

std::vector<std::string> read_stops(const Field& field) {
  if (!field) return {};
  if (!field.json().is_string() && !field.json().is_array()) field.refuse("a string or an array of strings");
  std::vector<std::string> stops;
  size_t bytes = 0;
  for (const Field& stop : field.json().is_array() ? field.elements(StopMatcher::kMaxStops) : std::vector{field}) {
    if (stop.string().empty()) stop.refuse("at least one character");
    bytes += stops.emplace_back(stop.string()).size();
  }
  if (bytes > kMostStopBytes) field.refuse(fmt::format("at most {} bytes in all", kMostStopBytes));
  return stops;
}

}  // namespace

Task read_task_settings(const Call& call, int default_max_tokens) {
  // OpenAI's fields, then vLLM's, then llama.cpp's.
  refuse_unsupported(call.body, {{"best_of", "1"},
                                 {"structured_outputs"},
                                 {"guided_json"},
                                 {"guided_regex"},
                                 {"guided_choice"},
                                 {"guided_grammar"},
                                 {"use_beam_search", "false"},
                                 {"min_tokens", "0"},
                                 {"stop_token_ids"},
                                 {"include_stop_str_in_output", "false"},
                                 {"allowed_token_ids"},
                                 {"bad_words"},
                                 {"truncate_prompt_tokens"},
                                 {"grammar"},
                                 {"json_schema"},
                                 {"lora"},
                                 {"n_cmpl", "1"},
                                 {"n_probs", "0"},
                                 {"top_n_sigma", "-1"},
                                 {"typical_p", "1"},
                                 {"mirostat", "0"},
                                 {"dry_multiplier", "0"},
                                 {"xtc_probability", "0"},
                                 {"dynatemp_range", "0"}});
  Task task{.stops = read_stops(call.body.first_of({"stop", "stop_sequences"}))};
  task.request.sampling = read_sampling(call.body, call.model);
  task.request.ignore_eos = call.body["ignore_eos"].boolean_or(false);
  const Field limit = call.body.first_of({"max_completion_tokens", "max_tokens", "max_output_tokens", "n_predict"});
  const int max_tokens = limit ? limit.count(-1) : call.model.max_tokens.value_or(default_max_tokens);
  if (max_tokens >= 0) task.request.max_tokens = max_tokens;
  return task;
}

}  // namespace weir
