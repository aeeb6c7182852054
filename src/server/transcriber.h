#pragma once

#include <variant>

#include "chat/stop_matcher.h"
#include "server/generation.h"
#include "text/detokenizer.h"

namespace weir {

// A ReplyRouter for text that has no dialect.
class PlainRouter {
 public:
  explicit PlainRouter(const std::vector<std::string>& stops) : matcher_(stops) {}

  std::vector<ReplyEvent> push(std::string_view bytes);
  std::vector<ReplyEvent> finish(ReplyEnding);
  const std::optional<std::string>& stop() const { return matcher_.stop(); }

 private:
  Detokenizer detokenizer_;
  StopMatcher matcher_;
};

// Makes one task's events. It runs on the engine's thread, so that a stop string ends the request at that very token.
class Transcriber {
 public:
  Transcriber(const ServedModel& model, const Task& task, size_t index);

  GenerationEvent on_token(const GeneratedToken& generated);
  GenerationEvent on_finish(Outcome outcome);

  // Whether a stop string was met.
  bool stopped() const;

 private:
  using Router = std::variant<PlainRouter, ReplyRouter>;

  const Tokenizer& tokenizer_;
  Router router_;
  bool skip_control_tokens_;
  size_t index_;
};

}  // namespace weir
