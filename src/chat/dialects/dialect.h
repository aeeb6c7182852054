// How a model family marks up its replies: a state machine, as data.
//
// In each state, the longest marker that stands at the head of the stream is consumed and picks the next state. If none
// does, one byte goes to the state's destination. Markers are ASCII.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "chat/reply.h"
#include "text/token.h"

namespace weir {

class Tokenizer;

struct Dialect {
  struct Marker {
    std::string_view text;
    int next;  // an index into `states`
  };

  struct State {
    ReplyEvent::Kind destination;
    std::vector<Marker> markers;
    std::optional<int> after_text;  // for a state that lasts only until the first byte of text
  };

  // A vocabulary with this added token speaks the dialect.
  std::string_view signature;
  std::vector<State> states;
  // Added tokens. The last of them in a prompt gives the state in which the reply starts; with none it is state 0.
  std::vector<Marker> prompt_cues;
};

const Dialect& gemma_dialect();
const Dialect& qwen_dialect();
const Dialect& plain_dialect();

const Dialect& choose_dialect(const Tokenizer& tokenizer);

int state_after_prompt(const Dialect& dialect, const Tokenizer& tokenizer, std::span<const Token> prompt);

}  // namespace weir
