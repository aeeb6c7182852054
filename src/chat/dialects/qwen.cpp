// Qwen3.5 to 3.8:  <think>\nTHOUGHT\n</think>\n\nANSWER
// Qwen4:           <think>THOUGHT</think>ANSWER
//
// The stock prompts open the thought, or close an empty one. Under a template that does neither, the model may open it
// with its first token. Within the answer the tags are ordinary text, but for a closer that is doubled at its start.
#include "chat/dialects/dialect.h"

namespace weir {

const Dialect& qwen_dialect() {
  enum : int { undecided, thought, after_thought, before_answer, answer };
  static const Dialect dialect = {
      .signature = "</think>",
      .states = {{.destination = ReplyEvent::Kind::content,
                  .markers = {{"<think>\n", thought}, {"<think>", thought}},
                  .after_text = answer},
                 {.destination = ReplyEvent::Kind::reasoning,
                  .markers = {{"\n</think>", after_thought}, {"</think>", after_thought}}},
                 {.destination = ReplyEvent::Kind::content,
                  .markers = {{"\n\n", before_answer}, {"\n", before_answer}, {"</think>", after_thought}},
                  .after_text = answer},
                 {.destination = ReplyEvent::Kind::content,
                  .markers = {{"</think>", after_thought}},
                  .after_text = answer},
                 {.destination = ReplyEvent::Kind::content}},
      .prompt_cues = {{"<|im_start|>", undecided}, {"<think>", thought}, {"</think>", before_answer}},
      .turns = {"<|im_start|>", "<|im_end|>", "<tool_response>", "</tool_response>", /*results_have_turns=*/true},
      .thoughts = ThoughtSyntax{"<think>", "\n", "\n", "</think>", "\n\n"},
      .calls = CallSyntax{.open = "<tool_call>",
                          .before_name = "\n<function=",
                          .arguments = CallSyntax::Arguments::tags,
                          .after_arguments = "</function>\n",
                          .close = "</tool_call>",
                          .after_text = "\n\n",
                          .between = "\n",
                          .strays = {"</parameter>", "</function>", "</think>"}},
      .sibling = qwen4_dialect,
  };
  return dialect;
}

const Dialect& qwen4_dialect() {
  static const Dialect dialect = [] {
    Dialect tight = qwen_dialect();
    tight.thoughts = ThoughtSyntax{"<think>", "", "", "</think>", ""};
    // A line break at either end of a thought belongs to it.
    for (Dialect::State& state : tight.states)
      std::erase_if(state.markers,
                    [](const auto& marker) { return marker.text == "<think>\n" || marker.text == "\n</think>"; });
    tight.sibling = nullptr;
    return tight;
  }();
  return dialect;
}

}  // namespace weir
