#include "serving/task.h"

#include "chat/dialects/dialect.h"
#include "serving/media/media_parts.h"
#include "serving/media/preparation.h"

namespace weir {
namespace {

// Counting a sound's rows takes decoding it.
constexpr size_t kMostCountedRows = 1 << 20;

void fill_in(const ReplyDefaults& defaults, ChatRequest& chat) {
  Json& arguments = chat.conversation.template_arguments;
  for (const auto& [name, value] : defaults.template_arguments.items())
    if (!arguments.contains(name)) arguments[name] = value;
  if (!chat.thinking) chat.thinking = defaults.thinking;
  if (chat.thinking) arguments["enable_thinking"] = *chat.thinking;
  if (!chat.constraints.thinking_budget) chat.constraints.thinking_budget = defaults.thinking_budget;
  // Clients send a budget whether or not there are thoughts for it to govern.
  if (chat.thinking == false) chat.constraints.thinking_budget.reset();
  chat.constraints.strict_format = defaults.strict_format;
}

void fill_in(const ReplyDefaults& defaults, const CacheScope& scope, Constraints& constraints) {
  constraints.owner = scope.key.hex() + scope.salt.hex();
  if (constraints.response_format != ResponseFormat::text) return;
  constraints.grammar = defaults.grammar;
  constraints.schema = defaults.json_schema;
  if (!defaults.grammar.empty()) constraints.response_format = ResponseFormat::grammar;
  if (!defaults.json_schema.empty()) constraints.response_format = ResponseFormat::json_schema;
}

}  // namespace

Task new_task(const ServedModel& model, const CacheScope& scope, int usual_limit) {
  const ReplyDefaults& defaults = model.defaults;
  Task task{.request = Request{.sampling = defaults.sampling, .ignore_eos = defaults.ignore_eos, .scope = scope},
            .stops = defaults.stops};
  limit_reply(task, defaults.max_tokens.value_or(usual_limit));
  return task;
}

void limit_reply(Task& task, int max_tokens) {
  task.request.max_tokens = max_tokens == -1 ? Request().max_tokens : max_tokens;
}

Task chat_task(const ServedModel& model, ChatRequest chat, Task task) {
  const DeclaredTools tools(chat.conversation.tools, chat.constraints.excludes_other_tools);
  if (!tools.empty() && !model.chat.dialect().calls) throw RequestError("this model cannot call tools");
  fill_in(model.defaults, chat);
  fill_in(model.defaults, task.request.scope, chat.constraints);
  const std::vector<MediaFile> files =
      settle_media_parts(chat.conversation.messages, chat.files, model.engine.towers());
  const RenderedChat& rendered = task.chat.emplace(model.chat.render(chat.conversation));
  MediaPreparation preparation(model, task.request.scope, files);
  const int context = model.engine.facts().context;
  if (const size_t rows = rendered.tokens.size() + preparation.count_added_rows(); std::cmp_greater(rows, context))
    throw ContextExceededError(rows, context);
  task.media = std::move(preparation).finish();
  task.request.prompt = expand_markers(rendered.tokens, task.media);
  task.request.mask = model.constrainer.mask(chat.constraints, chat.conversation.tools, rendered);
  if (chat.constraints.tool_choice != ToolChoice::none) task.tools = tools;
  return task;
}

Task raw_task(const ServedModel& model, Constraints constraints, Task task) {
  fill_in(model.defaults, task.request.scope, constraints);
  task.request.mask = model.constrainer.raw_mask(constraints);
  return task;
}

RenderedChat render_chat(const ServedModel& model, ChatRequest chat, const CacheScope& scope) {
  fill_in(model.defaults, chat);
  const std::vector<MediaFile> files =
      settle_media_parts(chat.conversation.messages, chat.files, model.engine.towers());
  RenderedChat rendered = model.chat.render(chat.conversation);
  if (files.empty()) return rendered;
  MediaPreparation preparation(model, scope, files);
  if (const size_t rows = preparation.count_added_rows(); rows > kMostCountedRows)
    throw ContextExceededError(rendered.tokens.size() + rows, model.engine.facts().context);
  rendered.tokens = expand_markers(rendered.tokens, std::move(preparation).finish(false)).tokens;
  return rendered;
}

void check_defaults(const ServedModel& model) {
  validate_sampling(model.defaults.sampling, model.engine.facts().vocabulary);
  if (!model.defaults.grammar.empty() && !model.defaults.json_schema.empty())
    throw RequestError("a grammar and a JSON schema cannot both be the default");
  raw_task(model, {}, {});
}

}  // namespace weir
