#include "chat/reply.h"

#include <utility>

#include "chat/calls/call_reader.h"
#include "chat/calls/thought_calls.h"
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

// Bytes pass three stages: whole characters, then markers and calls, then (for the answer) stop strings.
class ReplyRouter::Machine {
 public:
  Machine(const Dialect& dialect, int state, const ReplyOptions& options)
      : dialect_(dialect),
        state_(&dialect.states.at(state)),
        tools_(options.tools),
        syntax_(dialect.calls && !tools_.empty() ? &*dialect.calls : nullptr),
        stops_(options.stops) {}

  std::vector<ReplyEvent> push(std::string_view bytes) {
    route(characters_.push(bytes));
    return std::exchange(events_, {});
  }

  std::vector<ReplyEvent> finish(ReplyEnding ending) {
    ending_ = ending;
    route(characters_.finish());
    settle_thought_calls(ending);
    emit(Kind::content, stops_.finish());
    return std::exchange(events_, {});
  }

  const std::optional<std::string>& stop() const { return stops_.stop(); }
  bool ended() const { return awaits_result_ || stop(); }

 private:
  using Kind = ReplyEvent::Kind;

  void route(std::string_view text) {
    if (ended()) return;
    held_ += text;
    bool advanced = true;
    while (advanced && !ended()) advanced = call_ ? advance_call() : advance_text();
    // What a call has only looked at is routed again if the call ends without it.
    const size_t done = position_ - (call_ ? call_->unread() : 0);
    held_.erase(0, done);
    position_ -= done;
  }

  bool advance_text() {
    const std::string_view rest = std::string_view(held_).substr(position_);
    if (rest.empty() || (!ending_ && may_become_marker(rest))) return false;
    if (const Dialect::Marker* marker = longest_marker(rest)) {
      position_ += marker->text.size();
      state_ = &dialect_.states[marker->next];
      emit(Kind::reasoning, thought_calls_.close());
      return true;
    }
    CallCursor cursor(rest, ending_.has_value());
    if (syntax_ && take_call_marker(cursor, rest)) {
      position_ = held_.size() - cursor.unread();
      return true;
    }
    if (cursor.starved()) return false;
    ++position_;
    deliver(rest[0]);
    return true;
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

  bool take_call_marker(CallCursor& cursor, std::string_view rest) {
    const bool in_thought = state_->destination == Kind::reasoning;
    if (CallReader::take_opener(cursor, *syntax_) || (!in_thought && CallReader::take_inner_opener(cursor, *syntax_))) {
      const std::string_view opener = rest.substr(0, rest.size() - cursor.unread());
      if (in_thought) {
        emit(Kind::reasoning, thought_calls_.open(*syntax_, tools_, opener));
      } else {
        release_thought_calls();
        leave_transient_state();
        call_.emplace(*syntax_, tools_, opener);
      }
      after_call_ = false;
      return true;
    }
    if (!after_call_ || in_thought) return false;
    awaits_result_ = !syntax_->await_result.empty() && cursor.take(syntax_->await_result);
    return awaits_result_ || cursor.take("\n");
  }

  bool advance_call() {
    if (position_ < held_.size()) {
      call_->push(held_[position_++]);
    } else if (!ending_) {
      return false;
    } else if (*ending_ == ReplyEnding::cut) {
      call_->cut();
    } else {
      call_->finish();
    }
    if (const DeclaredTools::Tool* tool = call_->tool()) {
      if (!std::exchange(call_begun_, true)) begin_call(tool->name);
      emit(Kind::call_arguments, call_->take_arguments());
    }
    if (call_->status() == CallReader::Status::reading) return true;
    after_call_ = call_->status() == CallReader::Status::complete;
    if (after_call_) end_call();
    if (call_->status() == CallReader::Status::fault) emit(Kind::content, stops_.push(call_->text()));
    position_ -= call_->unread();
    call_.reset();
    call_begun_ = false;
    return true;
  }

  void deliver(char byte) {
    after_call_ = false;
    if (state_->destination == Kind::reasoning) {
      if (!space_after_thought_.empty()) release_thought_calls();
      emit(Kind::reasoning, thought_calls_.push(byte));
    } else if (thought_calls_.holds() && is_call_space(byte)) {
      space_after_thought_ += byte;
    } else {
      release_thought_calls();
      emit(Kind::content, stops_.push({&byte, 1}));
    }
    leave_transient_state();
  }

  void leave_transient_state() {
    if (state_->after_text) state_ = &dialect_.states[*state_->after_text];
  }

  void release_thought_calls() {
    if (!thought_calls_.holds() && space_after_thought_.empty()) return;
    emit(Kind::reasoning, thought_calls_.release());
    emit(Kind::content, stops_.push(std::exchange(space_after_thought_, {})));
  }

  void settle_thought_calls(ReplyEnding ending) {
    if (ending == ReplyEnding::stop_token) {
      emit(Kind::reasoning, thought_calls_.close());
      for (const ToolCall& call : thought_calls_.take_calls()) {
        begin_call(call.name);
        emit(Kind::call_arguments, call.arguments);
        end_call();
      }
    }
    release_thought_calls();
  }

  void begin_call(const std::string& name) {
    emit(Kind::content, stops_.finish());
    events_.push_back({Kind::call_begin, name, calls_++});
  }

  void end_call() { events_.push_back({Kind::call_end, {}, calls_ - 1}); }

  void emit(Kind kind, const std::string& text) {
    if (text.empty()) return;
    if (events_.empty() || events_.back().kind != kind) {
      events_.push_back({kind, {}, kind == Kind::call_arguments ? calls_ - 1 : 0});
    }
    events_.back().text += text;
  }

  const Dialect& dialect_;
  const Dialect::State* state_;
  const DeclaredTools tools_;
  const CallSyntax* syntax_;  // null if nothing can be called
  Detokenizer characters_;
  StopMatcher stops_;
  std::optional<ReplyEnding> ending_;

  std::string held_;     // what may still be a marker
  size_t position_ = 0;  // in held_

  std::optional<CallReader> call_;  // a call in the answer
  bool call_begun_ = false;
  bool after_call_ = false;
  bool awaits_result_ = false;
  size_t calls_ = 0;
  ThoughtCalls thought_calls_;
  std::string space_after_thought_;  // does not yet count as an answer to held calls

  std::vector<ReplyEvent> events_;
};

ReplyRouter::ReplyRouter(const Dialect& dialect, int state, const ReplyOptions& options)
    : machine_(std::make_unique<Machine>(dialect, state, options)) {}
ReplyRouter::ReplyRouter(ReplyRouter&&) noexcept = default;
ReplyRouter& ReplyRouter::operator=(ReplyRouter&&) noexcept = default;
ReplyRouter::~ReplyRouter() = default;

std::vector<ReplyEvent> ReplyRouter::push(std::string_view bytes) { return machine_->push(bytes); }

std::vector<ReplyEvent> ReplyRouter::finish(ReplyEnding ending) { return machine_->finish(ending); }

const std::optional<std::string>& ReplyRouter::stop() const { return machine_->stop(); }

bool ReplyRouter::ended() const { return machine_->ended(); }

}  // namespace weir
