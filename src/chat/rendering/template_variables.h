// Checks a conversation, and brings it into the form that templates expect.
#pragma once

#include <string>

#include "base/json.h"
#include "chat/chat_format.h"

namespace weir {

class Placeholders;
struct Conversation;
struct ThoughtSyntax;

// Arrays and objects inside one another, in messages, tools and template arguments.
constexpr int kMaxConversationNesting = 100;

// An array of at least one object, or null. Throws RequestError.
Json prepare_tools(const Json& tools);

// An object of `messages`, `tools`, `add_generation_prompt` and the template's arguments. With `thoughts`, an
// assistant's text that starts with a thought in that syntax is taken apart. A part of media gets a `text` too, which
// yields its mention. Throws RequestError.
Json template_variables(const Conversation& conversation, Placeholders& placeholders,
                        const ThoughtSyntax* thoughts = nullptr, const MediaMentions& mentions = {});

// For a message of those variables: its content as one string, texts joined by newlines; and whether it makes calls.
std::string content_text(const Json& content);
bool has_calls(const Json& message);

}  // namespace weir
