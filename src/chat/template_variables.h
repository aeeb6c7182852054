// Checks a conversation, and brings it into the form that templates expect.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace weir {

struct Conversation;

// Arrays and objects inside one another, in messages, tools and template arguments.
constexpr int kMaxConversationNesting = 100;

// How a template takes content that came as a list of parts.
enum class ContentForm { parts, string };

// An array of at least one object, or null. Throws RequestError.
nlohmann::ordered_json prepare_tools(const nlohmann::ordered_json& tools);

// An object of `messages`, `tools`, `add_generation_prompt` and the template's arguments. Throws RequestError.
nlohmann::ordered_json template_variables(const Conversation& conversation, ContentForm form);

}  // namespace weir
