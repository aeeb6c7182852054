#include "server/chat_request.h"

#include "base/utf8.h"
#include "chat/dialects/dialect.h"
#include "server/json.h"

namespace weir {
namespace {

void fill_in_defaults(const ServedModel& model, ChatRequest& chat) {
  Json& arguments = chat.conversation.template_arguments;
  for (const auto& [name, value] : model.template_arguments.items())
    if (!arguments.contains(name)) arguments[name] = value;
  if (!chat.thinking) chat.thinking = model.thinking;
  if (chat.thinking) arguments["enable_thinking"] = *chat.thinking;
  if (!chat.constraints.thinking_budget) chat.constraints.thinking_budget = model.thinking_budget;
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
    throw RequestError("tool_choice names {}, which is not among the tools",
                       quote(constraints.tool_name.substr(0, 100)));
  }
}

}  // namespace

Prompt render_chat(const ServedModel& model, ChatRequest chat) {
  fill_in_defaults(model, chat);
  return model.chat.render(chat.conversation);
}

Task chat_task(const ServedModel& model, ChatRequest chat, Task task) {
  const DeclaredTools tools(chat.conversation.tools);
  if (!tools.empty() && !model.chat.dialect().calls) throw RequestError("this model cannot call tools");
  check_tool_choice(chat.constraints, tools);
  fill_in_defaults(model, chat);
  drop_idle_constraints(chat, tools);
  chat.constraints.strict_format = model.strict_format;

  const Prompt& prompt = task.chat.emplace(model.chat.render(chat.conversation));
  task.request.prompt = prompt.tokens;
  task.request.mask = model.constrainer.mask(chat.constraints, chat.conversation.tools, prompt);
  if (chat.constraints.tool_choice != ToolChoice::none) task.tools = tools;
  return task;
}

}  // namespace weir
