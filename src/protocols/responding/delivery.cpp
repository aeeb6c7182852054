#include "protocols/responding/delivery.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/log.h"

namespace weir {

Responder::Responder(const Call& call, Framing framing)
    : call_(call),
      framing_(framing),
      streamed_(call.body["stream"].boolean_or(framing == Framing::lines)),
      telemetry_(call.body) {}

void Responder::deliver(std::vector<Task> tasks, size_t choices) {
  for (Task& task : tasks) task.reports_progress = streamed_ && telemetry_.is_wanted();
  ScoreLimit limit(tasks, choices, call_.model.engine.facts().context, keeps_scores());
  Generation generation(call_.model, std::move(tasks), call_.channel.abandoned(), choices);
  if (streamed_) call_.channel.start_events(framing_);
  try {
    relay(generation, limit);
  } catch (const std::exception& failure) {
    if (streamed_) fail(ApiError::from(failure));
    throw;
  }
}

void Responder::relay(Generation& generation, ScoreLimit& limit) {
  Outcome total;
  postpone_ping();
  begin();
  while (!generation.finished()) {
    if (std::chrono::steady_clock::now() >= ping_at_) {
      if (streamed_) keep_alive();
      postpone_ping();
    }
    const std::optional<GenerationEvent> event = generation.next(ping_at_);
    if (!event) continue;
    if (event->outcome && event->outcome->reason == FinishReason::cancelled) {
      throw ApiError(503,
                     fmt::format("cancelled after {} tokens, because the connection or the server is closing",
                                 event->outcome->generated_tokens),
                     "cancelled");
    }
    limit.count(*event);
    if (event->outcome) accumulate(total, *event->outcome);
    telemetry_.follow(*event);
    if (!event->progress) add(*event);
    if (event->progress && telemetry_.shows_progress()) send_chunk(event->task);
    telemetry_.rest();
  }
  finish();
  logger().info("{}: {} prompt tokens, {} of them cached and the rest at {:.1f}/s, {} generated at {:.1f}/s",
                call_.path, total.prompt_tokens, total.cached_tokens, prefill_rate(total), total.generated_tokens,
                decode_rate(total));
}

void Responder::respond(const Json& whole) { call_.respond(whole, arrays_); }

void Responder::send_text(std::string_view data) {
  if (!streamed_) return;
  call_.channel.send_event({}, [&](const TextSink& sink) { sink(data); });
  postpone_ping();
}

void Responder::send_json(Json event, std::string_view name) {
  if (!streamed_) return arrays_.clear();
  event = telemetry_.added_to(std::move(event));
  call_.channel.send_event(name, [&](const TextSink& sink) { arrays_.write(event, sink); });
  postpone_ping();
}

void Responder::send_typed(const Json& event) { send_json(event, event.at("type").get_ref<const std::string&>()); }

void Responder::postpone_ping() { ping_at_ = std::chrono::steady_clock::now() + call_.ping_interval; }

void accumulate(Outcome& total, const Outcome& outcome) {
  total.prompt_tokens += outcome.prompt_tokens;
  total.cached_tokens += outcome.cached_tokens;
  total.generated_tokens += outcome.generated_tokens;
  total.drafted_tokens += outcome.drafted_tokens;
  total.accepted_tokens += outcome.accepted_tokens;
  total.prefill_seconds += outcome.prefill_seconds;
  total.decode_seconds += outcome.decode_seconds;
}

Json timings_of(const Outcome& outcome) {
  const auto milliseconds_each = [](double rate) { return rate > 0 ? 1000 / rate : 0; };
  return {{"cache_n", outcome.cached_tokens},
          {"prompt_n", outcome.prompt_tokens - outcome.cached_tokens},
          {"prompt_ms", outcome.prefill_seconds * 1000},
          {"prompt_per_token_ms", milliseconds_each(prefill_rate(outcome))},
          {"prompt_per_second", prefill_rate(outcome)},
          {"predicted_n", outcome.generated_tokens},
          {"predicted_ms", outcome.decode_seconds * 1000},
          {"predicted_per_token_ms", milliseconds_each(decode_rate(outcome))},
          {"predicted_per_second", decode_rate(outcome)},
          {"draft_n", outcome.drafted_tokens},
          {"draft_n_accepted", outcome.accepted_tokens}};
}

std::string random_id(std::string_view prefix) {
  std::random_device device;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, device(), device(), device());
}

}  // namespace weir
