#include "server/openai/chat_completions_request.h"

#include "server/chat_fields.h"
#include "server/openai/tool_choice.h"

namespace weir {
namespace {

void refuse_unsupported_chat_fields(const Field& body) {
  refuse_unsupported(body, {{"functions"}, {"audio"}, {"modalities", R"(["text"])"}, {"chat_template"}, {"documents"}});
  if (const Field search = body["web_search_options"]) search.refuse_as_unsupported();
  if (const Field choice = body["function_call"]; choice && !choice.is("auto") && !choice.is("none")) {
    choice.refuse_as_unsupported();
  }
}

// The template gets them as they came.
Json read_chat_tools(const Field& tools) {
  for (const Field& tool : tools.elements()) {
    if (const Field type = tool["type"]; type && !type.is("function")) type.refuse_as_unsupported();
    const Field function = tool["function"];
    function["name"].string();
    function["strict"].boolean_or(false);
    if (const Field parameters = function["parameters"]) parameters.object();
  }
  return tools ? tools.json() : Json();
}

}  // namespace

ChatRequest read_chat_completions_request(const Field& body) {
  refuse_unsupported_chat_fields(body);
  ChatRequest chat = read_chat_settings(body);
  Conversation& conversation = chat.conversation;
  conversation.messages = body["messages"].json();
  conversation.tools = read_chat_tools(body["tools"]);
  conversation.add_generation_prompt = body["add_generation_prompt"].boolean_or(true);
  if (const Field field = body["continue_final_message"]) conversation.continue_final_message = field.boolean_or(false);
  read_openai_tool_choice(body, chat);
  read_response_format(body["response_format"], chat.constraints);
  return chat;
}

}  // namespace weir
