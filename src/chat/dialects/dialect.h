// How a model family marks up its replies: a state machine, as data.
//
// In each state, the longest marker that stands at the head of the stream is consumed and picks the next state. If none
// does, one byte goes to the state's destination. Markers are ASCII.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply/reply.h"
#include "text/token.h"

namespace weir {

class Metadata;
class Tokenizer;

// How a prompt spells a message, and the result of a call.
//
//   open ROLE \n TEXT close \n          open_result RESULT close_result
struct TurnSyntax {
  std::string_view open;  // an added token
  std::string_view close;
  std::string_view open_result;  // an added token
  std::string_view close_result;
  bool results_have_turns = false;  // else calls and their results all stand in one turn of the model's
};

// How a thought is spelled when it is well formed.
//
//   open header THOUGHT before_close close after_close
struct ThoughtSyntax {
  std::string_view open;  // an added token
  std::string_view header;
  std::string_view before_close;
  std::string_view close;  // an added token
  std::string_view after_close;
};

inline constexpr std::string_view kQuoteToken = "<|\"|>";

// How a call is spelled when it is well formed. The router also reads sloppier spellings (docs/chat.md).
//
//   open before_name NAME ARGUMENTS after_arguments close
struct CallSyntax {
  enum class Arguments {
    bare_keys,  // {KEY:VALUE,KEY:VALUE}: JSON with bare keys, whose strings stand unescaped between two kQuoteToken
    tags,       // >\n, then <parameter=KEY>\nVALUE\n</parameter>\n for each; a string stands raw, all else as JSON
  };

  std::string_view open;  // an added token
  std::string_view before_name;
  Arguments arguments;
  std::string_view after_arguments;
  std::string_view close;                // an added token
  std::string_view after_text;           // what stands between the answer's text and the first call
  std::string_view between;              // what stands between two calls
  std::string_view await_result;         // an added token that ends the reply after its calls, if the dialect has one
  std::vector<std::string_view> strays;  // closers that mean nothing between the parts of a call
};

struct Dialect {
  struct Marker {
    std::string_view text;
    int next;  // an index into `states`
  };

  struct State {
    ReplyEvent::Kind destination;
    std::vector<Marker> markers;
    std::optional<int> after_text;  // for a state that lasts only until the first byte of text
    // For a thought that the model did not open. It is one only if its closer comes; else it is text in this state.
    std::optional<int> unless_closed;
  };

  // A vocabulary with this added token speaks the dialect.
  std::string_view signature;
  std::vector<State> states;
  // Added tokens. The last of them in a prompt gives the state in which the reply starts; with none it is state 0.
  std::vector<Marker> prompt_cues;
  TurnSyntax turns;
  // Absent if the dialect has no thoughts.
  std::optional<ThoughtSyntax> thoughts;
  // Absent if the dialect has no calls.
  std::optional<CallSyntax> calls;
  // weir's template, if the metadata is that of a file of the family that was made to chat and has none. May be null.
  std::optional<std::string> (*own_template)(const Metadata& metadata) = nullptr;
  // A dialect with the same signature, for a template that spells thoughts as that one does. May be null.
  const Dialect& (*sibling)() = nullptr;
};

const Dialect& gemma_dialect();
const Dialect& qwen_dialect();
const Dialect& qwen4_dialect();
const Dialect& plain_dialect();

const Dialect& choose_dialect(const Tokenizer& tokenizer);

// A model may have a family's turns without its thoughts and calls, as SmolLM2 has Qwen's.
const TurnSyntax& choose_turns(const Tokenizer& tokenizer);

// A template for a file that was made to chat and has none. Other files without a template hold base models, and get
// nothing.
std::optional<std::string> own_template(const Metadata& metadata);

int state_after_prompt(const Dialect& dialect, const Tokenizer& tokenizer, std::span<const Token> prompt);

}  // namespace weir
