#include "chat/chat_format.h"

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "chat/conversation.h"
#include "chat/dialects/dialect.h"
#include "chat/rendering/placeholders.h"
#include "chat/rendering/repairs/repairs.h"
#include "chat/rendering/template_variables.h"
#include "formats/checkpoint.h"
#include "jinja/template.h"
#include "text/tokenizer.h"

namespace weir {

std::optional<TemplateSource> find_chat_template(const Checkpoint& checkpoint, const std::filesystem::path& file) {
  if (!file.empty()) {
    const MappedFile mapped(file);
    if (mapped.text().empty()) throw LoadError("{}: the chat template is empty", file.string());
    if (mapped.text().size() > jinja::kMaxSourceBytes) {
      throw LoadError("{}: a chat template may have at most {} bytes", file.string(), jinja::kMaxSourceBytes);
    }
    return TemplateSource{std::string(mapped.text()), file.string()};
  }
  std::string text = checkpoint.metadata.get<std::string>("tokenizer.chat_template", "");
  if (!text.empty()) return TemplateSource{std::move(text), checkpoint.source()};
  if (auto own = own_template(checkpoint.metadata)) return TemplateSource{std::move(*own), "weir"};
  return std::nullopt;
}

struct ChatFormat::Parts {
  const Tokenizer& tokenizer;
  const Dialect* dialect;
  MediaMentions mentions;
  std::optional<jinja::Template> chat_template;
  std::optional<Repairs> repairs;

  jinja::Output run(const Json& variables, const jinja::Limits& limits = {}) const {
    Json own = {{"documents", nullptr}};
    if (!tokenizer.bos_text().empty()) own["bos_token"] = tokenizer.bos_text();
    if (!tokenizer.eos_text().empty()) own["eos_token"] = tokenizer.eos_text();
    // Some templates spell a control token from the role: '<|' + message.role + '|>'.
    return chat_template->render(
        {.caller = variables, .own = own, .trusted_words = {"system", "developer", "user", "assistant", "tool"}},
        limits);
  }

  void choose_spelling(const jinja::Limits& limits) try {
    if (dialect->sibling == nullptr) return;
    const Dialect& sibling = dialect->sibling();
    const ThoughtSyntax syntax = sibling.thoughts.value_or(ThoughtSyntax());
    const Json probe = Json::parse(R"({"add_generation_prompt": false, "messages": [{"role": "user", "content": "Q1"},
        {"role": "assistant", "reasoning_content": "T1", "content": "A1"}]})");
    const std::string spelt = fmt::format("{}{}T1{}{}{}A1", syntax.open, syntax.header, syntax.before_close,
                                          syntax.close, syntax.after_close);
    if (run(probe, limits).text.find(spelt) != std::string::npos) dialect = &sibling;
  } catch (const jinja::TemplateError&) {
    return;  // it shows no thought, so it spells none
  }

  jinja::Output write(const Conversation& conversation, Placeholders& placeholders) const {
    if (!chat_template) {
      throw RequestError("this model has no chat template; give one with {}, or use raw completions",
                         option::kTemplateFile);
    }
    Json variables = template_variables(conversation, placeholders, repairs->shown_thoughts(), mentions);
    repairs->apply(variables, placeholders);
    return placeholders.fill(run(variables));
  }
};

ChatFormat::ChatFormat(const Tokenizer& tokenizer, const std::optional<TemplateSource>& source,
                       MediaMentions mentions) {
  Parts parts{tokenizer, &choose_dialect(tokenizer), std::move(mentions)};
  if (source) {
    try {
      parts.chat_template.emplace(source->text);
    } catch (const jinja::TemplateError& error) {
      throw LoadError("{}: chat template: {}", source->path, error.what());
    }
    // A runaway template must not hold up loading.
    static constexpr jinja::Limits kProbeLimits = {.steps = 1'000'000};
    parts.choose_spelling(kProbeLimits);
    parts.repairs.emplace(*parts.dialect, choose_turns(tokenizer), parts.mentions,
                          [&](const Json& variables) { return parts.run(variables, kProbeLimits); });
  }
  parts_ = std::make_unique<const Parts>(std::move(parts));
}

ChatFormat::ChatFormat(ChatFormat&&) noexcept = default;
ChatFormat::~ChatFormat() = default;

bool ChatFormat::has_template() const { return parts_->chat_template.has_value(); }

const Dialect& ChatFormat::dialect() const { return *parts_->dialect; }

RenderedChat ChatFormat::render(const Conversation& conversation) const {
  jinja::Output output;
  Placeholders placeholders;
  try {
    output = parts_->write(conversation, placeholders);
  } catch (const jinja::TemplateError& error) {
    throw RequestError("chat template: {}", error.what());
  }
  std::vector<ByteSpan> caller_spans;
  caller_spans.reserve(output.caller_spans.size());
  for (const jinja::Span& span : output.caller_spans) caller_spans.push_back({span.begin, span.end});
  RenderedChat prompt{.text = std::move(output.text), .begun = placeholders.ending()};
  prompt.tokens = parts_->tokenizer.encode_prompt(prompt.text, caller_spans);
  prompt.reply_state = state_after_prompt(*parts_->dialect, parts_->tokenizer, prompt.tokens);
  prompt.conversation = std::make_shared<const Conversation>(conversation);
  return prompt;
}

ReplyRouter ChatFormat::router(const RenderedChat& prompt, const ReplyOptions& options) const {
  ReplyOptions continued = options;
  continued.begun = prompt.begun;
  return {*parts_->dialect, prompt.reply_state, continued};
}

}  // namespace weir
