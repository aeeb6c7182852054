#pragma once

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "engine/request.h"

namespace weir {

// All that a listener heard.
struct Transcript {
  std::vector<TokenScore> prompt_scores;
  int prompt_score_calls = 0;
  std::vector<Token> tokens;
  std::vector<TokenScore> scores;
  Outcome outcome;

  bool operator==(const Transcript& other) const {
    return prompt_scores == other.prompt_scores && prompt_score_calls == other.prompt_score_calls &&
           tokens == other.tokens && scores == other.scores && outcome.reason == other.outcome.reason;
  }
};

struct Recording {
  Ticket ticket;
  std::future<Transcript> transcript;
};

// `target` is an Engine or a Scheduler.
template <typename Target>
Recording record(Target& target, Request request, std::function<bool(const GeneratedToken&)> on_token = {}) {
  const auto heard = std::make_shared<Transcript>();
  const auto done = std::make_shared<std::promise<Transcript>>();
  Listener listener;
  listener.on_prompt_scores = [heard](std::vector<TokenScore> scores) {
    heard->prompt_scores = std::move(scores);
    ++heard->prompt_score_calls;
  };
  listener.on_token = [heard, on_token = std::move(on_token)](const GeneratedToken& generated) {
    heard->tokens.push_back(generated.token);
    if (generated.score) heard->scores.push_back(*generated.score);
    return !on_token || on_token(generated);
  };
  listener.on_finish = [heard, done](const Outcome& outcome) {
    heard->outcome = outcome;
    done->set_value(std::move(*heard));
  };
  Recording recording{.transcript = done->get_future()};
  recording.ticket = target.submit(std::move(request), std::move(listener));
  return recording;
}

template <typename Target>
Transcript complete(Target& target, Request request) {
  return record(target, std::move(request)).transcript.get();
}

}  // namespace weir
