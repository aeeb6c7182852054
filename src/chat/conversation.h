// What a client sends to be answered, in the shapes of OpenAI's Chat Completions. Other protocols translate to it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "base/json.h"

namespace weir {

// Templates print keys in the order in which they came, so parse requests as Json.
struct Conversation {
  // A non-empty array of objects, each with a string `role`. Other fields reach the template as they are, except:
  // - `content` is a string, null or an array of parts. Those of the types `image` and `audio` only mark a place, and
  //   become the template's marker: see serving/media;
  // - `tool_calls[].function.arguments` is an object, or a string of JSON, which is decoded (docs/chat.md);
  // - a thought may be named `reasoning_content`, `reasoning` or `thinking`, or be a part of the type `thinking`;
  // - `system` and `developer` messages may stand anywhere. Leave them where the client put them.
  Json messages;

  // Null, or an array of objects such as {"type": "function", "function": {"name", "description", "parameters"}}.
  Json tools;

  // Null, or an object of further variables for the template (`chat_template_kwargs`), such as `enable_thinking`.
  Json template_arguments;

  // Whether the prompt ends by opening the model's turn.
  bool add_generation_prompt = true;

  // Whether the prompt ends inside the last message, so that the reply is the rest of it. If this is unset, a last
  // message from the assistant that has no calls is continued, unless add_generation_prompt is false.
  std::optional<bool> continue_final_message;
};

}  // namespace weir
