#include "chat/reply.h"

#include <utility>

#include "chat/dialects/dialect.h"
#include "chat/stop_matcher.h"
#include "text/detokenizer.h"

namespace weir {

void Reply::add(const std::vector<ReplyEvent>& events) {
  for (const ReplyEvent& event : events) {
    switch (event.kind) {
      case ReplyEvent::Kind::reasoning: reasoning += event.text; break;
      case ReplyEvent::Kind::content: content += event.text; break;
      case ReplyEvent::Kind::call_begin: calls.push_back({.name = event.text}); break;
      case ReplyEvent::Kind::call_arguments: calls.at(event.call).arguments += event.text; break;
      case ReplyEvent::Kind::call_end: calls.at(event.call).closed = true; break;
    }
  }
}

// Bytes pass three stages: whole characters, then markers, then (for the answer) stop strings.
class ReplyRouter::Machine {
 public:
  Machine(const Dialect& dialect, int state, const ReplyOptions& options)
      : dialect_(dialect), state_(&dialect.states.at(state)), stops_(options.stops) {}

  std::vector<ReplyEvent> push(std::string_view bytes) {
    route(characters_.push(bytes), /*more_may_come=*/true);
    return std::exchange(events_, {});
  }

  std::vector<ReplyEvent> finish() {
    route(characters_.finish(), /*more_may_come=*/false);
    emit(ReplyEvent::Kind::content, stops_.finish());
    return std::exchange(events_, {});
  }

  const std::optional<std::string>& stop() const { return stops_.stop(); }

 private:
  void route(std::string_view text, bool more_may_come) {
    held_ += text;
    std::string_view rest = held_;
    while (!rest.empty() && !stop() && !(more_may_come && may_become_marker(rest))) {
      if (const Dialect::Marker* marker = longest_marker(rest)) {
        rest.remove_prefix(marker->text.size());
        state_ = &dialect_.states[marker->next];
      } else {
        deliver(rest.substr(0, 1));
        rest.remove_prefix(1);
        if (state_->after_text) state_ = &dialect_.states[*state_->after_text];
      }
    }
    held_ = stop() ? std::string() : std::string(rest);
  }

  bool may_become_marker(std::string_view text) const {
    for (const Dialect::Marker& marker : state_->markers) {
      if (marker.text.size() > text.size() && marker.text.starts_with(text)) return true;
    }
    return false;
  }

  const Dialect::Marker* longest_marker(std::string_view text) const {
    const Dialect::Marker* longest = nullptr;
    for (const Dialect::Marker& marker : state_->markers) {
      if (text.starts_with(marker.text) && (!longest || marker.text.size() > longest->text.size())) longest = &marker;
    }
    return longest;
  }

  void deliver(std::string_view text) {
    const ReplyEvent::Kind kind = state_->destination;
    emit(kind, kind == ReplyEvent::Kind::content ? stops_.push(text) : std::string(text));
  }

  void emit(ReplyEvent::Kind kind, const std::string& text) {
    if (text.empty()) return;
    if (events_.empty() || events_.back().kind != kind) events_.push_back({kind});
    events_.back().text += text;
  }

  const Dialect& dialect_;
  const Dialect::State* state_;
  Detokenizer characters_;
  std::string held_;  // the start of a marker
  StopMatcher stops_;
  std::vector<ReplyEvent> events_;
};

ReplyRouter::ReplyRouter(const Dialect& dialect, int state, const ReplyOptions& options)
    : machine_(std::make_unique<Machine>(dialect, state, options)) {}
ReplyRouter::ReplyRouter(ReplyRouter&&) noexcept = default;
ReplyRouter& ReplyRouter::operator=(ReplyRouter&&) noexcept = default;
ReplyRouter::~ReplyRouter() = default;

std::vector<ReplyEvent> ReplyRouter::push(std::string_view bytes) { return machine_->push(bytes); }

std::vector<ReplyEvent> ReplyRouter::finish(ReplyEnding) { return machine_->finish(); }

const std::optional<std::string>& ReplyRouter::stop() const { return machine_->stop(); }

bool ReplyRouter::ended() const { return machine_->stop().has_value(); }

}  // namespace weir
