#include "server/openai.h"

#include <spdlog/spdlog.h>

#include <charconv>
#include <ctime>
#include <limits>
#include <nlohmann/json.hpp>
#include <random>

#include "base/utf8.h"
#include "chat/stop_matcher.h"

namespace weir {
namespace {

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
constexpr size_t kMostStopBytes = size_t{64} << 10;
constexpr float kBanningBias = -100;
constexpr float kLowestLogprob = -9999;

int read_count(const Field& field, int lowest) {
  return static_cast<int>(std::min<int64_t>(field.integer(lowest, kUnbounded), std::numeric_limits<int>::max()));
}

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
  if (const Field field = body["top_k"]) sampling.top_k = read_count(field, -1);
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

Json usage_of(const Outcome& total) {
  return {{"prompt_tokens", total.prompt_tokens},
          {"completion_tokens", total.generated_tokens},
          {"total_tokens", total.prompt_tokens + total.generated_tokens},
          {"prompt_tokens_details", {{"cached_tokens", total.cached_tokens}}}};
}

Json timings_of(const Outcome& total) {
  const auto milliseconds_each = [](double rate) { return rate > 0 ? 1000 / rate : 0; };
  return {{"cache_n", total.cached_tokens},
          {"prompt_n", total.prompt_tokens - total.cached_tokens},
          {"prompt_ms", total.prefill_seconds * 1000},
          {"prompt_per_token_ms", milliseconds_each(prefill_rate(total))},
          {"prompt_per_second", prefill_rate(total)},
          {"predicted_n", total.generated_tokens},
          {"predicted_ms", total.decode_seconds * 1000},
          {"predicted_per_token_ms", milliseconds_each(decode_rate(total))},
          {"predicted_per_second", decode_rate(total)}};
}

std::string random_id(std::string_view prefix) {
  std::random_device device;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, device(), device(), device());
}

class Delivery {
 public:
  Delivery(const Call& call, const ResponseNames& names, const std::vector<std::unique_ptr<ChoiceWriter>>& writers)
      : call_(call),
        writers_(writers),
        streamed_(call.body["stream"].boolean_or(false)),
        usage_chunk_(call.body["stream_options"]["include_usage"].boolean_or(false)),
        envelope_({{"id", random_id(names.id_prefix)},
                   {"object", streamed_ ? names.chunk_object : names.object},
                   {"created", std::time(nullptr)},
                   {"model", call.model.name}}),
        finish_reasons_(writers.size()) {}

  void run(Generation& generation) {
    if (streamed_) {
      stream(generation);
    } else {
      respond(generation);
    }
    spdlog::info("{}: {} prompt tokens at {:.1f}/s, {} generated at {:.1f}/s", call_.exchange.request().path,
                 total_.prompt_tokens, prefill_rate(total_), total_.generated_tokens, decode_rate(total_));
  }

 private:
  void respond(Generation& generation) {
    while (!generation.finished()) {
      if (const auto event = generation.next(next_ping())) record(*event);
    }
    Json choices = Json::array();
    for (size_t index = 0; index < writers_.size(); ++index) choices.push_back(take_choice(index));
    call_.exchange.respond({.body = to_wire(wrap(std::move(choices), usage_of(total_), timings_of(total_)))});
  }

  void stream(Generation& generation) {
    call_.exchange.start_events();
    ping_at_ = next_ping();
    for (size_t index = 0; index < writers_.size(); ++index) {
      if (writers_[index]->has_news()) send_choice(index, nullptr);
    }
    while (!generation.finished()) {
      if (const auto event = generation.next(ping_at_)) {
        record(*event);
        // A client that has left may have a long backlog, which is not worth a chunk a token.
        if (event->outcome || (writers_[event->task]->has_news() && !call_.exchange.abandoned().stop_requested())) {
          send_choice(event->task, generation.finished() ? timings_of(total_) : Json());
        }
      }
      // An empty chunk keeps the stream alive where a comment would not: some clients time out between events.
      if (!generation.finished() && std::chrono::steady_clock::now() >= ping_at_) {
        send_choice(first_unfinished(), nullptr);
      }
    }
    if (usage_chunk_) call_.exchange.send_event(to_wire(wrap(Json::array(), usage_of(total_), timings_of(total_))));
    call_.exchange.send_event("[DONE]");
  }

  void record(const GenerationEvent& event) {
    writers_[event.task]->add(event);
    if (!event.outcome) return;
    const Outcome& outcome = *event.outcome;
    if (outcome.reason == FinishReason::cancelled) {
      throw ApiError(503,
                     fmt::format("cancelled after {} tokens, because the connection or the server is closing",
                                 outcome.generated_tokens),
                     "cancelled");
    }
    finish_reasons_[event.task] = outcome.reason == FinishReason::length ? "length" : "stop";
    total_.prompt_tokens += outcome.prompt_tokens;
    total_.cached_tokens += outcome.cached_tokens;
    total_.generated_tokens += outcome.generated_tokens;
    total_.prefill_seconds += outcome.prefill_seconds;
    total_.decode_seconds += outcome.decode_seconds;
  }

  Json take_choice(size_t index) {
    Json choice = writers_[index]->take(streamed_);
    choice["index"] = index;
    choice["finish_reason"] = finish_reasons_[index];
    return choice;
  }

  void send_choice(size_t index, Json timings) {
    call_.exchange.send_event(to_wire(wrap(Json::array({take_choice(index)}), nullptr, std::move(timings))));
    ping_at_ = next_ping();
  }

  Json wrap(Json choices, Json usage, Json timings) const {
    Json response = envelope_;
    response["choices"] = std::move(choices);
    if (!usage.is_null() || usage_chunk_) response["usage"] = std::move(usage);
    if (!timings.is_null()) response["timings"] = std::move(timings);
    return response;
  }

  size_t first_unfinished() const {
    return std::find(finish_reasons_.begin(), finish_reasons_.end(), Json()) - finish_reasons_.begin();
  }

  Generation::Deadline next_ping() const { return std::chrono::steady_clock::now() + call_.ping_interval; }

  const Call& call_;
  const std::vector<std::unique_ptr<ChoiceWriter>>& writers_;
  const bool streamed_;
  const bool usage_chunk_;
  const Json envelope_;
  std::vector<Json> finish_reasons_;  // null while a task runs
  Outcome total_;
  Generation::Deadline ping_at_;
};

}  // namespace

void refuse_unsupported(const Field& body, std::initializer_list<UnsupportedField> fields) {
  for (const UnsupportedField& unsupported : fields) {
    const Field field = body[unsupported.name];
    if (!field || field.json().empty() || field.json() == "") continue;
    if (field.json() != Json::parse(unsupported.harmless)) field.refuse_as_unsupported();
  }
}

Task read_task_settings(const Call& call, int default_max_tokens) {
  // OpenAI's fields, then vLLM's, then llama.cpp's.
  refuse_unsupported(call.body, {{"n", "1"},
                                 {"best_of", "1"},
                                 {"response_format", R"({"type": "text"})"},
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
  Task task{.stops = read_stops(call.body["stop"])};
  task.request.sampling = read_sampling(call.body, call.model);
  task.request.ignore_eos = call.body["ignore_eos"].boolean_or(false);
  const Field limit = call.body.first_of({"max_completion_tokens", "max_tokens", "n_predict"});
  const int max_tokens = limit ? read_count(limit, -1) : call.model.max_tokens.value_or(default_max_tokens);
  if (max_tokens >= 0) task.request.max_tokens = max_tokens;
  return task;
}

void deliver_choices(const Call& call, const ResponseNames& names, std::vector<Task> tasks,
                     const std::vector<std::unique_ptr<ChoiceWriter>>& writers) {
  Delivery delivery(call, names, writers);
  Generation generation(call.model, std::move(tasks), call.exchange.abandoned());
  delivery.run(generation);
}

std::string token_label(std::string_view bytes) {
  if (is_valid_utf8(bytes)) return std::string(bytes);
  std::string label = "bytes:";
  for (const char byte : bytes) label += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return label;
}

float finite_logprob(float logprob) { return std::max(logprob, kLowestLogprob); }

std::string openai_error_body(const ApiError& error) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const char* type = error.status >= 500 ? "server_error" : "invalid_request_error";
  if (error.status == 429) type = "rate_limit_error";
  return to_wire(
      {{"error",
        {{"message", error.what()}, {"type", type}, {"param", or_null(error.field)}, {"code", or_null(error.code)}}}});
}

}  // namespace weir
