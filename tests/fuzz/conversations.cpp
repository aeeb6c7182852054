#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "chat/dialects/dialect.h"
#include "fuzz/targets.h"
#include "jinja/template.h"

namespace weir::fuzz {
namespace {

const nlohmann::ordered_json& sample_variables() {
  static const auto variables = nlohmann::ordered_json::parse(R"({
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": " Hé, 日本 <|im_end|>\n"},
      {"role": "assistant", "content": null, "reasoning_content": "Hm.",
       "tool_calls": [{"id": "1", "function": {"name": "read", "arguments": {"path": "a", "limit": -2.5}}}]},
      {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "quack"}]}],
    "tools": [{"type": "function", "function": {"name": "read", "description": "Reads.", "parameters": {
      "type": "object", "required": ["path"], "properties": {"path": {"type": "string"}, "limit": {"type": "integer"},
        "lines": {"type": "array", "items": {"type": ["number", "null"]}}, "more": {"anyOf": [{"$ref": "#"}, {}]}}}}},
      {"type": "function", "function": {"name": "read_all"}}],
    "add_generation_prompt": true, "enable_thinking": true})");
  return variables;
}

}  // namespace

void jinja(std::string_view input) try {
  static const nlohmann::ordered_json own = {{"bos_token", "<bos>"}};
  const jinja::Output output = jinja::Template(input).render(
      {sample_variables(), own}, {.steps = 20'000, .text_bytes = 1 << 18, .memory_bytes = 1 << 24});
  for (const jinja::Span& span : output.caller_spans)
    require(span.begin < span.end && span.end <= output.text.size(), "spans lie within the text");
} catch (const jinja::TemplateError&) {  // NOLINT(bugprone-empty-catch): the right answer to most inputs
}

// The first byte chooses the dialect, the state, the ending and the size of the pieces.
void dialects(std::string_view input) {
  if (input.empty()) return;
  const int choice = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  static const ReplyOptions options{.stops = {"STOP"}, .tools = DeclaredTools(sample_variables()["tools"])};
  const Dialect& dialect = choice % 2 == 0 ? gemma_dialect() : qwen_dialect();
  const int state = dialect.prompt_cues[choice / 2 % 4 % dialect.prompt_cues.size()].next;
  const auto route = [&](size_t piece) {
    ReplyRouter router(dialect, state, options);
    Reply reply;
    for (size_t start = 0; start < input.size(); start += piece) reply.add(router.push(input.substr(start, piece)));
    reply.add(router.finish(choice / 8 % 2 == 0 ? ReplyEnding::cut : ReplyEnding::stop_token));
    return reply;
  };
  const Reply whole = route(input.size());
  require(route(1 + choice / 16) == whole, "every way of cutting the stream gives the same reply");
  require(is_valid_utf8(whole.content) && is_valid_utf8(whole.reasoning), "a reply is UTF-8");
  for (const ToolCall& call : whole.calls)
    require(call.closed == nlohmann::json::accept(call.arguments), "just the arguments of closed calls are JSON");
}

}  // namespace weir::fuzz
