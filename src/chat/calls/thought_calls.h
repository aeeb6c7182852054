// Holds the end of a thought for as long as it consists of calls.
//
// Models sometimes make their calls without closing the thought, but they also draft and discuss calls there. Only the
// end of the reply tells which it was. Each function that returns text returns what is now known to be reasoning.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/calls/call_reader.h"
#include "chat/reply.h"

namespace weir {

class ThoughtCalls {
 public:
  // An opener also ends a call that is still being read, so a fragment never swallows the call after it.
  std::string open(const CallSyntax& syntax, const DeclaredTools& tools, std::string_view opener);
  std::string push(char byte);
  // The thought has ended. Whatever is still held after this is complete calls.
  std::string close();
  // What is held was only reasoning after all.
  std::string release();

  bool holds() const { return !text_.empty(); }

  // After close().
  std::vector<ToolCall> take_calls() {
    text_.clear();
    return std::exchange(calls_, {});
  }

 private:
  std::string follow_reader();

  std::string text_;
  std::vector<ToolCall> calls_;
  std::optional<CallReader> reader_;
};

}  // namespace weir
