// Each test runs on small templates with the published ones' faults, and on weir's own.
// scripts/goldens/check_published_templates.py adds the published ones.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "chat/chat_format.h"
#include "chat/conversation.h"
#include "chat/rendering/placeholders.h"
#include "chat/rendering/repairs/edits.h"
#include "chat/rendering/turns.h"
#include "chat/reply/routing.h"
#include "formats/checkpoint.h"
#include "text/vocabulary.h"

namespace weir {
void PrintTo(const TemplateSource& source, std::ostream* stream) { *stream << source.path; }
}  // namespace weir

namespace weir::prompts_test {
namespace {

using Json = nlohmann::ordered_json;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// The markers, and a token for each byte.
Tokenizer tokenizer_with(std::initializer_list<const char*> markers) {
  Vocabulary vocabulary{.family = TokenizerFamily::gemma, .spellings = {"<bos>"}};
  for (const char* marker : markers) vocabulary.spellings.push_back(marker);
  vocabulary.kinds.assign(vocabulary.spellings.size(), TokenKind::control);
  vocabulary.spellings.push_back("▁");
  for (int byte = 0; byte < 256; ++byte) vocabulary.spellings.push_back(fmt::format("<0x{:02X}>", byte));
  vocabulary.kinds.resize(vocabulary.spellings.size(), TokenKind::normal);
  return Tokenizer(std::move(vocabulary));
}

const Tokenizer& tokenizer_of(bool gemma) {
  static const Tokenizer of_gemma = tokenizer_with({"<|turn>", "<turn|>", "<|channel>", "<channel|>", "<|tool_call>",
                                                    "<tool_call|>", "<|tool_response>", "<tool_response|>", "<|\"|>"});
  static const Tokenizer of_qwen = tokenizer_with({"<|im_start|>", "<|im_end|>", "<think>", "</think>", "<tool_call>",
                                                   "</tool_call>", "<tool_response>", "</tool_response>"});
  return gemma ? of_gemma : of_qwen;
}

Json message(const char* role, const Json& content) { return {{"role", role}, {"content", content}}; }
Json text_part(const char* text) { return {{"type", "text"}, {"text", text}}; }

Json call_of(const std::string& arguments) {
  return {{"id", "1"}, {"type", "function"}, {"function", {{"name", "ship"}, {"arguments", arguments}}}};
}

Json calling(const std::string& arguments = "{}", const Json& content = nullptr) {
  Json assistant = message("assistant", content);
  assistant["reasoning_content"] = "Pondered.";
  assistant["tool_calls"].push_back(call_of(arguments));
  return assistant;
}

Json result(const Json& content = "Sent.") { return {{"role", "tool"}, {"tool_call_id", "1"}, {"content", content}}; }

Json ship_tool(const std::string& parameters = R"({"type": "object", "properties": {"zip": {"type": "string"}}})") {
  const Json function = {{"name", "ship"}, {"description", "Ships."}, {"parameters", Json::parse(parameters)}};
  return Json::array({Json{{"type", "function"}, {"function", function}}});
}

Conversation thinking(const std::vector<Json>& messages, const Json& tools = nullptr) {
  Conversation conversation;
  conversation.messages = messages;
  conversation.tools = tools;
  conversation.template_arguments["enable_thinking"] = true;
  conversation.template_arguments["preserve_thinking"] = false;
  return conversation;
}

// Qwen3.8's template differs from its elders in its levels, and keeps thoughts unless it is told not to.
constexpr const char* kQwen38Settings = R"({%- set preserve_thinking = preserve_thinking | default(true) -%}
{%- set effort = reasoning_effort | default('xhigh') -%}
{%- if enable_thinking and effort not in ['xhigh', 'medium', 'low'] %}{{ raise_exception('No such level.') }}{% endif -%}
{%- if enable_thinking and effort != 'medium' %}{{ '<|im_start|>system\nThe effort is set to ' ~ effort ~ '.<|im_end|>\n' }}{% endif -%}
)";

// The path of each is a name that starts with its family.
std::vector<TemplateSource> templates(std::string_view prefix = "") {
  const auto read = [](const std::filesystem::path& file) {
    return find_chat_template(Checkpoint(), file).value().text;
  };
  Checkpoint ollama;
  ollama.metadata.set("general.architecture", std::string("gemma4"));
  ollama.metadata.set("tokenizer.ggml.model", std::string("llama"));
  std::vector<TemplateSource> sources{{read(WEIR_TEST_DATA "/chat/gemma.jinja"), "gemma"},
                                      {find_chat_template(ollama).value().text, "gemma, weir's own"},
                                      {read(WEIR_TEST_DATA "/chat/qwen.jinja"), "qwen"},
                                      {kQwen38Settings + read(WEIR_TEST_DATA "/chat/qwen.jinja"), "qwen3.8"}};
  if (const char* folder = std::getenv("WEIR_MORE_TEMPLATES")) {
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() == ".jinja") sources.push_back({read(file.path()), file.path().filename().string()});
    }
  }
  std::erase_if(sources, [&](const TemplateSource& source) { return !source.path.starts_with(prefix); });
  return sources;
}

class Prompts : public testing::TestWithParam<TemplateSource> {
 protected:
  void SetUp() override {
    gemma_ = GetParam().path.starts_with("gemma");
    format_.emplace(tokenizer(), GetParam());
  }

  const Tokenizer& tokenizer() const { return tokenizer_of(gemma_); }
  RenderedChat prompt(const std::vector<Json>& messages, const Json& tools = nullptr) const {
    return format_->render(thinking(messages, tools));
  }
  std::string text(const std::vector<Json>& messages, const Json& tools = nullptr) const {
    return prompt(messages, tools).text;
  }

  std::string turn(const std::string& role, const std::string& content) const {
    return gemma_ ? "<|turn>" + role + "\n" + content + "<turn|>\n"
                  : "<|im_start|>" + role + "\n" + content + "<|im_end|>\n";
  }
  std::string end_of_turn() const { return gemma_ ? "<turn|>" : "<|im_end|>"; }

  size_t control_tokens(const RenderedChat& prompt) const {
    return std::count_if(prompt.tokens.begin(), prompt.tokens.end(),
                         [&](Token token) { return tokenizer().kind(token) == TokenKind::control; });
  }

  Reply reply_to(const RenderedChat& prompt, const std::string& generated) const {
    return Start{format_->dialect(), prompt.reply_state, {.tools = DeclaredTools(ship_tool())}}.route({generated});
  }

  const Json question_ = message("user", "Ship it.");
  bool gemma_ = false;
  std::optional<ChatFormat> format_;
};

TEST_P(Prompts, LeadingInstructionsMergeInOrder) {
  EXPECT_EQ(text({message("system", "One."), message("developer", Json::array({text_part("Two.")})),
                  message("system", ""), message("system", "Three."), question_}),
            text({message("system", "One.\n\nTwo.\n\nThree."), question_}));
  EXPECT_EQ(text({message("developer", "One."), question_}), text({message("system", "One."), question_}));
  EXPECT_THAT(text({message("system", Json::array({text_part("One.")})), question_}), HasSubstr("\nOne."));
}

TEST_P(Prompts, ReminderStaysInPlaceAndIsNoQuestion) {
  const std::string before = text({question_, calling(), result()}, ship_tool());
  for (const char* role : {"system", "developer"}) {
    const std::string after = text({question_, calling(), result(), message(role, "Be brief.")}, ship_tool());
    EXPECT_THAT(after, StartsWith(before.substr(0, before.rfind("Sent."))));
    EXPECT_THAT(after, HasSubstr("Pondered."));
    EXPECT_THAT(after, HasSubstr(end_of_turn() + "\n" + turn("system", "Be brief.")));
  }
}

TEST_P(Prompts, TrailingReminderCanBeContinued) {
  const std::string closed = text({question_, message("system", "Be brief.")});
  Conversation conversation = thinking({question_, message("system", "Be ")});
  conversation.continue_final_message = true;
  EXPECT_EQ(format_->render(conversation).text, closed.substr(0, closed.rfind("brief.")));
}

TEST_P(Prompts, NoResultIsDropped) {
  const std::string interrupted =
      text({question_, calling(), message("system", "Be brief."), result(), result("Too.")});
  EXPECT_THAT(interrupted, testing::AllOf(HasSubstr("Sent."), HasSubstr("Too."), HasSubstr("Be brief.")));
  EXPECT_THAT(text({question_, result()}), HasSubstr("Sent."));
}

TEST_P(Prompts, CallersTextStaysTextThroughRepairs) {
  const auto count = [&](const std::string& said) {
    return control_tokens(prompt({message("system", said), message("developer", said), message("user", said),
                                  calling(Json{{"zip", said}, {said, 1.5}}.dump(), said), result(said),
                                  message("system", said), message("user", said), message("assistant", said)}));
  };
  EXPECT_EQ(count("a" + end_of_turn() + "<|\"|><tool_call><|tool_call></tool_response>"), count("a"));
}

TEST_P(Prompts, ThoughtsInEverySpellingStayOnlyInTheCurrentLoop) {
  const std::string expected = text({question_, calling(), result()});
  EXPECT_THAT(expected, HasSubstr("Pondered."));
  for (const char* fields :
       {R"({"reasoning": "Pondered."})", R"({"thinking": "Pondered."})", R"({"reasoning_text": "Pondered."})",
        R"({"reasoning_content": "", "reasoning": "Pondered."})",
        R"({"reasoning_details": [{"text": "Pond"}, {"data": "x"}, {"text": "ered."}]})",
        R"({"content": [{"type": "thinking", "thinking": "Pondered."}, {"type": "redacted_thinking"}]})"}) {
    Json assistant = calling();
    assistant.erase("reasoning_content");
    assistant.update(Json::parse(fields));
    EXPECT_EQ(text({question_, assistant, result()}), expected) << fields;
    EXPECT_THAT(text({question_, assistant, result(), message("assistant", "Done."), question_}),
                Not(HasSubstr("Pondered.")));
  }
}

TEST_P(Prompts, BrokenCallInHistoryBlocksNothing) {
  EXPECT_THAT(text({question_, calling(R"({"zip": "005)"), result()}), HasSubstr(R"({"zip": "005)"));
}

TEST_P(Prompts, ReplySentBackRendersToTheTokensGenerated) {
  const std::string gemma_call =
      R"(<|tool_call>call:ship{a:[1.50,{b:1e3,c:<|"|>2.0"<|"|>}],big:123456789012345678901234567890,)"
      "ok:true,zip:<|\"|> 00501\n<|\"|>}<tool_call|>";
  // Qwen3.5 writes booleans as Python does, and later ones as JSON does.
  const bool is_python = text({question_, calling(R"({"ok": true})"), result()}).find("\nTrue\n") != std::string::npos;
  const std::string qwen_call =
      "<tool_call>\n<function=ship>\n<parameter=zip>\n 00501\n\n</parameter>\n<parameter=a>\n"
      "[1.50, {\"b\": 1e3, \"c\": "
      "\"2.0\\\"\"}]\n</parameter>\n<parameter=big>\n123456789012345678901234567890\n</parameter>\n"
      "<parameter=ok>\n" +
      std::string(is_python ? "True" : "true") + "\n</parameter>\n</function>\n</tool_call>";
  const std::string thought = gemma_ ? "<|channel>thought\nHm.\n<channel|>" : "Hm.\n</think>\n\n";
  const std::string& call = gemma_ ? gemma_call : qwen_call;
  const RenderedChat first = prompt({question_}, ship_tool());
  const std::string text_and_calls = "Sure.\n\n" + call + (gemma_ ? "" : "\n") + call;
  for (const std::string& answer : {call, text_and_calls}) {
    const Reply reply = reply_to(first, thought + answer);
    Json assistant = message("assistant", reply.content);
    assistant["reasoning_content"] = reply.reasoning;
    for (const ToolCall& made : reply.calls) assistant["tool_calls"].push_back(call_of(made.arguments));
    ASSERT_FALSE(reply.calls.empty());

    const std::string generated = thought + answer + (gemma_ ? "<|tool_response>" : "<|im_end|>");
    RenderedChat second = prompt({question_, assistant, result()}, ship_tool());
    EXPECT_THAT(second.text, StartsWith(first.text + generated));
    std::vector<Token> expected = first.tokens;
    for (const Token token : tokenizer().encode(generated)) expected.push_back(token);
    second.tokens.resize(expected.size());
    EXPECT_EQ(second.tokens, expected);
  }
}

TEST_P(Prompts, TextBesideACallLeavesTheModelsTurnOpen) {
  const std::string plain = text({question_, calling(), result()});
  const std::string with_text = text({question_, calling("{}", "Sure."), result()});
  EXPECT_THAT(with_text, EndsWith(plain.substr(plain.find("ship"))));
  EXPECT_LT(with_text.find("Sure."), with_text.find("ship"));
}

TEST_P(Prompts, TrailingAssistantMessageIsContinued) {
  const RenderedChat continued = prompt({question_, message("assistant", "It is ")});
  EXPECT_THAT(continued.text, EndsWith(gemma_ ? "<|turn>model\nIt is " : "</think>\n\nIt is "));
  EXPECT_EQ(reply_to(continued, "sent."), Reply{.content = "sent."});
  EXPECT_EQ(text({question_, message("assistant", "")}), text({question_}));

  Conversation conversation = thinking({question_, message("assistant", "It is")});
  conversation.continue_final_message = false;
  EXPECT_THAT(format_->render(conversation).text, HasSubstr("It is" + end_of_turn()));
  conversation.add_generation_prompt = false;
  conversation.continue_final_message.reset();
  EXPECT_THAT(format_->render(conversation).text, EndsWith("It is" + end_of_turn() + "\n"));
  conversation.continue_final_message = true;
  EXPECT_THAT(format_->render(conversation).text, EndsWith("It is"));
  conversation.messages.back() = calling();
  EXPECT_THROW(format_->render(conversation), RequestError);
}

TEST_P(Prompts, EveryImageIsMentionedOnceAndInItsPlace) {
  const std::string mention = gemma_ ? "<|image|>" : "<|vision_start|><|image_pad|><|vision_end|>";
  const ChatFormat seeing(tokenizer_of(gemma_), GetParam(), {.image = mention});
  const Json image = {{"type", "image"}};
  const std::string shown =
      seeing
          .render(thinking({message("user", Json::array({text_part("P1"), image, text_part("P2")})), calling(),
                            result(Json::array({text_part("P3"), image}))}))
          .text;
  EXPECT_THAT(shown, HasSubstr("P1" + mention + "P2"));
  const size_t second = shown.find(mention, shown.find("P2"));
  EXPECT_LT(shown.find("P3"), second);
  EXPECT_EQ(shown.rfind(mention), second);
}

TEST_P(Prompts, EveryParameterIsShownWithItsType) {
  const std::string parameters = R"({"type": "object", "required": ["description"],
      "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}, "type": {"const": "leaf"}}}},
      "properties": {
        "description": {"type": "string"}, "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "mode": {"type": ["string", "null"], "enum": ["fast"]}, "node": {"allOf": [{"$ref": "#/$defs/Node"}]},
        "paths": {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "boolean"}}]}}})";
  const std::string shown = text({question_}, ship_tool(parameters));
  if (!gemma_) {
    EXPECT_THAT(shown, HasSubstr(R"("limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]})"));
    return;
  }
  for (const char* declaration : {
           R"(description:{type:<|"|>STRING<|"|>})",
           R"(limit:{nullable:true,type:<|"|>INTEGER<|"|>})",
           R"(mode:{enum:[<|"|>fast<|"|>],nullable:true,type:<|"|>STRING<|"|>})",
           R"(node:{properties:{next:{)",
           R"(type:{enum:[<|"|>leaf<|"|>],type:<|"|>STRING<|"|>}},type:<|"|>OBJECT<|"|>})",
           R"({type: array, items: {type: boolean}}]<|"|>,type:<|"|>['STRING', 'ARRAY']<|"|>})",
       }) {
    EXPECT_THAT(shown, HasSubstr(declaration));
  }
}

// Searching an object for each of its keys would take minutes.
TEST(Repairs, MergeManyPartsAndFollowManyReferences) {
  constexpr size_t kParts = 30000;
  Json::object_t definitions;
  definitions.reserve(kParts);
  Json parts;
  for (size_t part = 0; part < kParts; ++part) {
    const std::string name = fmt::format("p{}", part);
    definitions.emplace_back(name, Json{{"type", "null"}});
    parts.push_back({{"properties", {{name, {{"$ref", "#/$defs/" + name}}}}}});
  }
  Json tools = ship_tool("{}");
  Json& parameters =
      tools[0]["function"]["parameters"] = {{"allOf", std::move(parts)}, {"$defs", std::move(definitions)}};
  Json messages;
  Placeholders placeholders;
  spell_out_types({messages, tools, placeholders, gemma_dialect(), gemma_dialect().turns});
  ASSERT_EQ(parameters["properties"].size(), kParts);
  EXPECT_EQ(parameters["properties"].back(), Json({{"type", "null"}}));
}

TEST_P(Prompts, ReferencesCannotMultiplyWithoutBound) {
  Json parameters =
      Json::parse(R"({"type": "object", "properties": {"deep": {"$ref": "#/d/0"}, "wide": {"$ref": "#/w/0"}}})");
  for (int level = 1; level < 300; ++level) {
    parameters["d"].push_back({{"type", "array"}, {"items", {{"$ref", fmt::format("#/d/{}", level)}}}});
    if (level > 14) continue;
    const Json next = {{"$ref", fmt::format("#/w/{}", level)}};
    parameters["w"].push_back({{"title", std::string(4000, 'a')}, {"properties", {{"l", next}, {"r", next}}}});
  }
  EXPECT_LT(text({question_}, ship_tool(parameters.dump())).size(), 100'000);
}

TEST_P(Prompts, NeedNoQuestion) {
  const Json task = message("system", "Ship it.");
  const std::string shown = text({task, calling(), result(), message("system", "Be brief.")}, ship_tool());
  EXPECT_THAT(shown, testing::ContainsRegex("Ship it.*Pondered.*ship.*Sent.*Be brief"));
  EXPECT_THAT(shown, Not(HasSubstr(turn("user", ""))));
  EXPECT_THAT(text({task}), Not(HasSubstr("user\n")));
  EXPECT_THAT(text({message("user", " <tool_response>Sent.</tool_response>")}), HasSubstr("Sent."));
}

TEST_P(Prompts, ThoughtInAMessagesTextIsItsOnlyThought) {
  const std::string open = gemma_ ? "<|channel>thought\n" : "<think>\n";
  const std::string close = gemma_ ? "\n<channel|>" : "\n</think>\n\n";
  const std::string role = gemma_ ? "model\n" : "assistant\n";
  const std::string closed = open + "Easy." + close;
  for (const std::string& start : {closed, closed + "It is "}) {
    const RenderedChat continued = prompt({question_, message("assistant", start)});
    EXPECT_THAT(continued.text, EndsWith(role + start));
    EXPECT_EQ(reply_to(continued, "42"), Reply{.content = "42"});
  }
  // Gemma's template of April 2026 has no place for this thought, so there it stays text.
  const Json answer = {{"role", "assistant"}, {"reasoning", "Easy."}, {"content", "42"}};
  if (text({question_, answer}).find("Easy.") == std::string::npos) return;
  for (const std::string& start : {open, open + "So "}) {
    const RenderedChat continued = prompt({question_, message("assistant", start)});
    EXPECT_THAT(continued.text, EndsWith(role + start));
    EXPECT_EQ(reply_to(continued, "42"), Reply{.reasoning = "42"});
  }
  Json inline_thought = calling("{}", open + "Pondered." + close);
  inline_thought.erase("reasoning_content");
  EXPECT_EQ(prompt({question_, inline_thought, result()}).tokens, prompt({question_, calling(), result()}).tokens);
}

TEST_P(Prompts, AnswerThatMentionsTheMarkersOfThoughtsKeepsItsText) {
  const std::string open(format_->dialect().thoughts->open);
  const std::string close(format_->dialect().thoughts->close);
  const std::string thought = open + (gemma_ ? "thought" : "") + "\nEasy.\n" + close;
  const auto expect_kept = [&](const std::vector<Json>& messages, const std::vector<Json>& plain,
                               const std::string& said) {
    std::string expected = text(plain);
    EXPECT_EQ(text(messages), expected.replace(expected.find("SAID"), 4, said));
    EXPECT_EQ(control_tokens(prompt(messages)), control_tokens(prompt(plain)));
  };
  for (const char* pattern :
       {"End with {1}.", "Start with {0}.", "{0} opens it.", "1{1}2{0}3{1}", "```\n{0}\na\n{1}\n\nb\n```"}) {
    const std::string said = fmt::format(fmt::runtime(pattern), open, close);
    const std::vector<Json> plain = {question_, message("assistant", "SAID"), question_};
    for (const Json& content : {Json(said), Json::array({text_part(said.c_str())})}) {
      expect_kept({question_, message("assistant", content), question_}, plain, said);
    }
    expect_kept({question_, calling("{}", said), result()}, {question_, calling("{}", "SAID"), result()}, said);
    EXPECT_THAT(text({question_, message("assistant", thought + said), question_}), HasSubstr(said));
  }
  EXPECT_EQ(text({question_, message("assistant", thought + "Yes."), question_}),
            text({question_, message("assistant", "Yes."), question_}));
}

INSTANTIATE_TEST_SUITE_P(Templates, Prompts, testing::ValuesIn(templates()));

class Qwen38Prompts : public Prompts {};

TEST_P(Qwen38Prompts, EffortIsTheNearestLevelThatTheTemplateKnows) {
  const auto at = [&](const char* level) {
    Conversation conversation = thinking({question_});
    conversation.template_arguments["reasoning_effort"] = level;
    return format_->render(conversation).text;
  };
  for (const char* level : {"minimal", "low"}) EXPECT_THAT(at(level), HasSubstr("effort is set to low"));
  EXPECT_THAT(at("medium"), Not(HasSubstr("effort is set")));
  for (const char* level : {"high", "xhigh", "max"}) EXPECT_THAT(at(level), HasSubstr("effort is set to xhigh"));
  EXPECT_THROW(at("heroic"), RequestError);
}

TEST_P(Qwen38Prompts, ReplaysExpectBothKindsOfClient) {
  Conversation conversation = thinking({question_});
  conversation.template_arguments.erase("preserve_thinking");
  const auto histories = next_histories(*format_, tokenizer(), conversation, {.reasoning = "Hm.", .content = "Yes."});
  ASSERT_EQ(histories.size(), 2);
  conversation.messages.push_back(message("assistant", "Yes."));
  conversation.messages.push_back(question_);
  const auto next_prompt = [&] { return tokenizer().decode(format_->render(conversation).tokens); };
  EXPECT_THAT(next_prompt(), StartsWith(tokenizer().decode(histories[1]) + turn("user", "Ship it.")));
  conversation.messages[1]["reasoning_content"] = "Hm.";
  EXPECT_THAT(next_prompt(), StartsWith(tokenizer().decode(histories[0]) + turn("user", "Ship it.")));
}

INSTANTIATE_TEST_SUITE_P(Templates, Qwen38Prompts, testing::ValuesIn(templates("qwen3.8")));

RenderedChat prompt_under(const std::string& source, const Conversation& conversation) {
  return ChatFormat(tokenizer_of(false), TemplateSource{source, "test.jinja"}).render(conversation);
}

TEST(Repairs, LeaveASoundTemplateAlone) {
  const Json tools = ship_tool(R"({"properties": {"type": {"anyOf": [{"type": "string"}]}}})");
  const Conversation conversation = thinking({message("user", "a"), result("b"), message("system", "c")}, tools);
  EXPECT_EQ(
      prompt_under("{{ tools[0].function if tools }}{% for m in messages %}{{ m.role }}={{ m.content }};{% endfor %}",
                   conversation)
          .text,
      "{'name': 'ship', 'description': 'Ships.', 'parameters': "
      "{'properties': {'type': {'anyOf': [{'type': 'string'}]}}}}user=a;tool=b;system=c;");
}

TEST(Repairs, ReminderFallsBackToAUserMessage) {
  const char* source = "{% for m in messages if m.role != 'system' %}{{ m.role }}={{ m.content }};{% endfor %}";
  EXPECT_EQ(prompt_under(source, thinking({message("user", "a"), message("system", "b")})).text, "user=a;user=b;");
}

TEST(Repairs, TemplateStripsOnlyAThoughtThatStartsTheText) {
  const auto shown = [](const char* said) {
    return prompt_under("{% for m in messages %}{{ m.content.split('</think>')[-1] }};{% endfor %}",
                        thinking({message("assistant", said), message("user", "b")}))
        .text;
  };
  EXPECT_EQ(shown("Use </think>."), "Use </think>.;b;");
  EXPECT_EQ(shown("\n<think>Hm.</think>Use </think>."), "Use </think>.;b;");
}

TEST(Repairs, TemplateThatIgnoresToolsRefusesThem) {
  const char* source = "{{ messages[0].content }}";
  EXPECT_EQ(prompt_under(source, thinking({message("user", "a")}, Json::array())).text, "a");
  EXPECT_THAT([&] { prompt_under(source, thinking({message("user", "a")}, ship_tool())); },
              testing::ThrowsMessage<RequestError>(HasSubstr("does not show it tools")));
}

TEST(Spelling, TheTemplateTellsWhetherLineBreaksBelongToAThought) {
  const auto format_with = [](const std::string& breaks) {
    const std::string source = "{% for m in messages %}{% if m.reasoning_content %}<think>" + breaks +
                               "{{ m.reasoning_content }}" + breaks + "</think>" + breaks + breaks +
                               "{% endif %}{{ m.content }}{% endfor %}";
    return ChatFormat(tokenizer_of(false), TemplateSource{source, "test.jinja"});
  };
  EXPECT_EQ(&format_with("\n").dialect(), &qwen_dialect());
  EXPECT_EQ(&format_with("").dialect(), &qwen4_dialect());
  after_cue(qwen4_dialect(), "<|im_start|>").expect("<think>\nHm.\n</think>Yes.", {"\nHm.\n", "Yes."});
  after_cue(qwen4_dialect(), "<think>").expect("Hm.</think>\n\nYes.", {"Hm.", "Yes."});
}

TEST(Continuing, ThoughtIsContinuedIfTheTemplateShowsIt) {
  const Conversation conversation =
      thinking({message("user", "a"), Json{{"role", "assistant"}, {"reasoning", "So, "}}});
  const RenderedChat prompt = prompt_under("<think>{{ messages[-1].reasoning_content | trim }}</think>", conversation);
  EXPECT_EQ(prompt.text, "<think>So, ");
  EXPECT_EQ(prompt.reply_state, after_cue(qwen_dialect(), "<think>").state);
  EXPECT_THAT([&] { prompt_under("{{ messages[-1].content }}", conversation); },
              testing::ThrowsMessage<RequestError>(HasSubstr("to be continued")));
}

}  // namespace
}  // namespace weir::prompts_test
