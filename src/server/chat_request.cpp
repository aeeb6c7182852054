#include "server/chat_request.h"

#include "chat/dialects/dialect.h"

namespace weir {
namespace {

const Conversation& with_thinking_switch(ChatRequest& chat) {
  if (chat.thinking) chat.conversation.template_arguments["enable_thinking"] = *chat.thinking;
  return chat.conversation;
}

// Clients send their settings whether or not there are tools or thoughts for them to govern.
void drop_idle_constraints(ChatRequest& chat, const DeclaredTools& tools) {
  Constraints& constraints = chat.constraints;
  if (chat.thinking == false) constraints.thinking_budget.reset();
  if (tools.empty()) {
    constraints.tool_choice = ToolChoice::automatic;
    constraints.parallel_calls = true;
  }
}

void check_tool_choice(const Constraints& constraints, const DeclaredTools& tools) {
  if (constraints.tool_choice == ToolChoice::required && tools.empty()) {
    throw RequestError("tool_choice requires a call, but there are no tools");
  }
  if (constraints.tool_choice == ToolChoice::named && !tools.find(constraints.tool_name)) {
    throw RequestError("tool_choice names {:?}, which is not among the tools", constraints.tool_name.substr(0, 100));
  }
}

}  // namespace

Prompt render_chat(const ServedModel& model, ChatRequest chat) { return model.chat.render(with_thinking_switch(chat)); }

Task chat_task(const ServedModel& model, ChatRequest chat, Task task) {
  const DeclaredTools tools(chat.conversation.tools);
  if (!tools.empty() && !model.chat.dialect().calls) throw RequestError("this model cannot call tools");
  check_tool_choice(chat.constraints, tools);
  drop_idle_constraints(chat, tools);
  chat.constraints.strict_format = model.strict_format;

  const Prompt& prompt = task.chat.emplace(model.chat.render(with_thinking_switch(chat)));
  task.request.prompt = prompt.tokens;
  task.request.mask = model.constrainer.mask(chat.constraints, chat.conversation.tools, prompt);
  if (chat.constraints.tool_choice != ToolChoice::none) task.tools = tools;
  return task;
}

}  // namespace weir
