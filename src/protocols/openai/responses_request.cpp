#include "protocols/openai/requests.h"

#include "protocols/api_error.h"
#include "protocols/fields/chat_fields.h"
#include "protocols/fields/message_list.h"

namespace weir {
namespace {

void refuse_stored_state(const Field& body) {
  for (const Field& field : {body["previous_response_id"], body["conversation"], body["prompt"]}) {
    if (!field) continue;
    throw ApiError(
        400, fmt::format("weir stores nothing for {} to refer to; send the whole conversation in input", field.path()),
        "unsupported_parameter", field.path());
  }
}

// Nothing for a part that is not text.
std::optional<std::string> text_of_input_part(const Field& part) {
  const Field type = part["type"];
  if (type.string() == "refusal") return part["refusal"].string();
  for (const char* name : {"input_text", "output_text", "reasoning_text", "summary_text", "text"}) {
    if (type.is(name)) return part["text"].string();
  }
  return std::nullopt;
}

std::string read_item_text(const Field& content) {
  if (content.is_string()) return content.string();
  std::string text;
  for (const Field& part : content.elements()) {
    const std::optional<std::string> paragraph = text_of_input_part(part);
    if (!paragraph) part["type"].refuse_as_unsupported();
    append_paragraph(text, *paragraph);
  }
  return text;
}

Json read_item_content(const Field& content, MessageList& messages) {
  if (content.is_string()) return content.json();
  MixedContent mixed;
  for (const Field& part : content.elements()) {
    if (const std::optional<std::string> paragraph = text_of_input_part(part)) {
      mixed.add_paragraph(*paragraph);
    } else if (std::optional<Json> media = messages.media_part(part)) {
      mixed.add_part(std::move(*media));
    } else {
      part["type"].refuse_as_unsupported();
    }
  }
  return mixed.take();
}

Json read_call_output(const Field& output, MessageList& messages) {
  if (output.is_string()) return output.json();
  Json parts = Json::array();
  for (const Field& part : output.elements()) {
    const std::optional<std::string> text = text_of_input_part(part);
    parts.push_back(text ? text_part(*text) : messages.result_part(part));
  }
  return parts;
}

std::string read_reasoning_item(const Field& item) {
  if (std::string text = read_item_text(item["content"]); !text.empty()) return text;
  const std::string sealed = item["encrypted_content"].string_or("");
  return sealed.starts_with(kThoughtSeal) ? sealed.substr(kThoughtSeal.size()) : read_item_text(item["summary"]);
}

void read_message_item(const Field& item, MessageList& messages) {
  const Field role = item["role"];
  if (role.string() == "assistant") return messages.add_answer(read_item_text(item["content"]));
  if (!role.is("user") && !role.is("system") && !role.is("developer")) {
    role.refuse(R"("user", "assistant", "system" or "developer")");
  }
  messages.add(role.string(), read_item_content(item["content"], messages));
}

// Codex's agents write to each other with these. Where the server has encrypted nothing, `encrypted_content` is text.
void read_agent_message(const Field& item, MessageList& messages) {
  std::string text = fmt::format("Message from agent {} to {}:", item["author"].string(), item["recipient"].string());
  for (const Field& part : item["content"].elements()) {
    const std::optional<std::string> paragraph =
        part["type"].is("encrypted_content") ? part["encrypted_content"].string() : text_of_input_part(part);
    append_paragraph(text, paragraph ? *paragraph : fmt::format("[{} not supported]", part["type"].string()));
  }
  messages.add("user", text);
}

void read_input_item(const Field& item, MessageList& messages, ResponseTools& tools) {
  const std::string type = item["type"].string_or("message");
  if (type == "message") {
    read_message_item(item, messages);
  } else if (type == "agent_message") {
    read_agent_message(item, messages);
  } else if (type == "reasoning") {
    messages.add_thought(read_reasoning_item(item));
  } else if (type == "function_call" || type == "custom_tool_call") {
    messages.add_call(
        item["call_id"].string(), flat_tool_name(item["namespace"].string_or(""), item),
        type == "function_call" ? Json(item["arguments"].string()) : custom_tool_arguments(item["input"].string()));
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.add_result(item["call_id"].string_or(""), read_call_output(item["output"], messages));
  } else if (type == "additional_tools") {
    tools.declare(item["tools"]);
  } else {
    item["type"].refuse_as_unsupported();
  }
}

void refuse_unsupported_response_fields(const Field& body) {
  refuse_stored_state(body);
  refuse_unsupported(
      body, {{"background", "false"}, {"truncation", R"("disabled")"}, {"context_management"}, {"moderation"}});
  refuse_unsupported(body["multi_agent"], {{"enabled", "false"}});
}

// Returns the context that the model gets, or nothing if the template decides.
std::string read_reasoning_options(const Field& reasoning, const ServedModel& model, Conversation& conversation) {
  if (!reasoning || !reasoning.json().is_object()) return {};
  refuse_unsupported(reasoning, {{"mode", R"("standard")"}, {"experimental"}});
  const Field context = reasoning["context"];
  if (!context || context.is("auto")) return {};
  if (!context.is("all_turns") && !context.is("current_turn"))
    context.refuse(R"("auto", "current_turn" or "all_turns")");
  // Codex asks for all turns of any model, so a template that cannot show them is no reason to refuse.
  constexpr const char* kKeepsThoughts = "preserve_thinking";
  const bool can_keep = model.chat_template && model.chat_template->text.find(kKeepsThoughts) != std::string::npos;
  if (context.is("all_turns") && can_keep) {
    conversation.template_arguments[kKeepsThoughts] = true;
    return "all_turns";
  }
  keep_last_thoughts(conversation.messages, 0);
  return "current_turn";
}

bool asks_to_prewarm(const Field& body) {
  return body["prompt_cache_options"]["prewarm"].boolean_or(body["prewarm"].boolean_or(false)) ||
         !body["generate"].boolean_or(true);
}

}  // namespace

ResponsesRequest read_responses_request(const Field& body, const ServedModel& model) {
  refuse_unsupported_response_fields(body);
  ResponsesRequest request{.chat = read_chat_settings(body), .prewarms = asks_to_prewarm(body)};
  request.tools.declare(body["tools"]);

  MessageList messages;
  const std::string instructions = body["instructions"].string_or("");
  if (!instructions.empty()) messages.add("system", instructions);
  const Field input = body["input"];
  if (request.prewarms && (!input || input.json() == Json::array())) {
    messages.add("user", "");  // templates need one, and the cache keeps the state before it
  } else if (input.json().is_string()) {
    messages.add("user", input.json());
  } else {
    if (!input.json().is_array() || input.json().empty()) input.refuse("a string or an array of at least one item");
    for (const Field& item : input.elements()) read_input_item(item, messages, request.tools);
  }

  ChatRequest& chat = request.chat;
  messages.move_to(chat);
  apply_verbosity(body["text"]["verbosity"], chat.conversation.messages);
  request.reasoning_context = read_reasoning_options(body["reasoning"], model, chat.conversation);
  chat.conversation.tools = request.tools.functions();
  read_openai_tool_choice(body, chat);
  read_response_format(body["text"]["format"], chat.constraints);
  return request;
}

}  // namespace weir
