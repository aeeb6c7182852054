#include "server/transcriber.h"

namespace weir {
namespace {

std::vector<ReplyEvent> as_content(std::string text) {
  if (text.empty()) return {};
  return {{.kind = ReplyEvent::Kind::content, .text = std::move(text)}};
}

}  // namespace

std::vector<ReplyEvent> PlainRouter::push(std::string_view bytes) {
  return as_content(matcher_.push(detokenizer_.push(bytes)));
}

std::vector<ReplyEvent> PlainRouter::finish(ReplyEnding) {
  const std::string text = matcher_.push(detokenizer_.finish());
  return as_content(text + matcher_.finish());
}

Transcriber::Transcriber(const ServedModel& model, const Task& task, size_t index)
    : tokenizer_(model.engine.tokenizer()),
      router_(task.chat ? Router(model.chat.router(*task.chat, {.stops = task.stops}))
                        : Router(PlainRouter(task.stops))),
      skip_control_tokens_(task.skip_control_tokens),
      index_(index) {}

GenerationEvent Transcriber::on_token(const GeneratedToken& generated) {
  GenerationEvent event{.task = index_, .token = generated};
  if (generated.is_stop) return event;
  if (skip_control_tokens_ && tokenizer_.kind(generated.token) == TokenKind::control) return event;
  const std::string_view bytes = tokenizer_.bytes(generated.token);
  event.parts = std::visit([&](auto& router) { return router.push(bytes); }, router_);
  return event;
}

GenerationEvent Transcriber::on_finish(Outcome outcome) {
  const ReplyEnding ending = outcome.reason == FinishReason::stop ? ReplyEnding::stop_token : ReplyEnding::cut;
  std::vector<ReplyEvent> parts = std::visit([&](auto& router) { return router.finish(ending); }, router_);
  if (stopped() && outcome.reason != FinishReason::error) outcome.reason = FinishReason::stop;
  return {.task = index_, .parts = std::move(parts), .outcome = std::move(outcome)};
}

bool Transcriber::stopped() const {
  return std::visit([](const auto& router) { return router.stop().has_value(); }, router_);
}

}  // namespace weir
