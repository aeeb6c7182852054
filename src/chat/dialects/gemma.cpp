// Gemma 4:  <|channel>thought\nTHOUGHT\n<channel|>ANSWER
//
// The model may skip the thought, open one later, or write <|channel> with no header and then its answer.
#include "chat/dialects/dialect.h"

namespace weir {

const Dialect& gemma_dialect() {
  enum : int { answer, thought };
  static const Dialect dialect = {
      .signature = "<|channel>",
      .states = {{.destination = ReplyEvent::Kind::content,
                  .markers = {{"<|channel>thought\n", thought},
                              {"<|channel>thought<channel|>", answer},
                              {"<|channel>\n", answer},
                              {"<|channel>", answer},
                              {"<channel|>", answer}}},
                 {.destination = ReplyEvent::Kind::reasoning,
                  .markers = {{"\n<channel|>", answer},
                              {"<channel|>", answer},
                              {"<|channel>thought\n", thought},
                              {"<|channel>", thought}}}},
      .prompt_cues = {{"<|turn>", answer}, {"<|channel>", thought}, {"<channel|>", answer}},
      .thoughts = ThoughtSyntax{"<|channel>", "thought\n", "\n", "<channel|>", ""},
      .calls = CallSyntax{.open = "<|tool_call>",
                          .before_name = "call:",
                          .arguments = CallSyntax::Arguments::bare_keys,
                          .close = "<tool_call|>",
                          .await_result = "<|tool_response>"},
  };
  return dialect;
}

}  // namespace weir
