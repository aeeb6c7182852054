#include "api/stream.h"

#include "api/boundary.h"

weir_stream::weir_stream(std::shared_ptr<const weir::LoadedModel> model, weir::Task task)
    : model_(std::move(model)), generation_(model_->generator(), {std::move(task)}, cancel_.get_token()) {}

const weir_event* weir_stream::next() {
  while (queued_.empty() && !generation_.finished()) enqueue(generation_.next());
  if (queued_.empty()) return nullptr;
  current_ = std::move(queued_.front());
  queued_.pop_front();
  current_.event.text = current_.text.c_str();
  current_.event.length = current_.text.size();
  return &current_.event;
}

void weir_stream::enqueue(weir::GenerationEvent event) {
  // By ReplyEvent::Kind, and by FinishReason.
  constexpr weir_event_kind kKinds[]{WEIR_EVENT_THOUGHT, WEIR_EVENT_TEXT, WEIR_EVENT_CALL_BEGIN,
                                     WEIR_EVENT_CALL_ARGUMENTS, WEIR_EVENT_CALL_END};
  constexpr weir_ending kEndings[]{WEIR_ENDING_STOP, WEIR_ENDING_LENGTH, WEIR_ENDING_CANCELLED};
  if (const auto& token = event.token)
    queued_.push_back(
        {{.kind = WEIR_EVENT_TOKEN, .token = token->token, .logprob = token->score ? token->score->logprob : 0}});
  for (weir::ReplyEvent& part : event.parts)
    queued_.push_back({{.kind = kKinds[static_cast<int>(part.kind)]}, std::move(part.text)});
  if (const auto& outcome = event.outcome) {
    queued_.push_back({{.kind = WEIR_EVENT_END,
                        .ending = kEndings[static_cast<int>(outcome->reason)],
                        .prompt_tokens = outcome->prompt_tokens,
                        .cached_tokens = outcome->cached_tokens,
                        .generated_tokens = outcome->generated_tokens}});
  }
}

weir_error* weir_stream_next(weir_stream* stream, const weir_event** event) {
  return weir::api::guarded([&] {
    weir::api::required(event, "event") = nullptr;
    *event = weir::api::required(stream, "stream").next();
  });
}

void weir_stream_cancel(weir_stream* stream) {
  if (stream != nullptr) stream->cancel();
}

void weir_stream_free(weir_stream* stream) { delete stream; }
