// Each test runs on a small template with the published ones' faults, and on the published ones where they are at hand.
#include <gmock/gmock.h>

#include <algorithm>

#include "base/captured_log.h"
#include "base/error.h"
#include "chat/chat_format.h"
#include "chat/conversation.h"
#include "chat/routing.h"
#include "formats/checkpoint.h"
#include "text/vocabulary.h"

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
  return conversation;
}

class Prompts : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const std::filesystem::path file = GetParam();
    if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
    gemma_ = file.filename().string().starts_with("gemma");
    format_.emplace(tokenizer(), find_chat_template(Checkpoint(), file));
  }

  const Tokenizer& tokenizer() const { return tokenizer_of(gemma_); }
  Prompt prompt(const std::vector<Json>& messages, const Json& tools = nullptr) const {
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

  size_t control_tokens(const Prompt& prompt) const {
    return std::count_if(prompt.tokens.begin(), prompt.tokens.end(),
                         [&](Token token) { return tokenizer().kind(token) == TokenKind::control; });
  }

  Reply reply_to(const Prompt& prompt, const std::string& generated) const {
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
  const std::string qwen_call =
      "<tool_call>\n<function=ship>\n<parameter=zip>\n 00501\n\n</parameter>\n<parameter=a>\n"
      "[1.50, {\"b\": 1e3, \"c\": "
      "\"2.0\\\"\"}]\n</parameter>\n<parameter=big>\n123456789012345678901234567890\n</parameter>\n"
      "<parameter=ok>\nTrue\n</parameter>\n</function>\n</tool_call>";
  const std::string thought = gemma_ ? "<|channel>thought\nHm.\n<channel|>" : "Hm.\n</think>\n\n";
  const std::string& call = gemma_ ? gemma_call : qwen_call;
  const Prompt first = prompt({question_}, ship_tool());
  const std::string text_and_calls = "Sure.\n\n" + call + (gemma_ ? "" : "\n") + call;
  for (const std::string& answer : {call, text_and_calls}) {
    const Reply reply = reply_to(first, thought + answer);
    Json assistant = message("assistant", reply.content);
    assistant["reasoning_content"] = reply.reasoning;
    for (const ToolCall& made : reply.calls) assistant["tool_calls"].push_back(call_of(made.arguments));
    ASSERT_FALSE(reply.calls.empty());

    const std::string generated = thought + answer + (gemma_ ? "<|tool_response>" : "<|im_end|>");
    Prompt second = prompt({question_, assistant, result()}, ship_tool());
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
  const Prompt continued = prompt({question_, message("assistant", "It is ")});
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

TEST_P(Prompts, ImageInAResultBecomesANoteAndALogLine) {
  const CapturedLog log;
  const Json image = Json::parse(R"({"type": "image_url", "image_url": {"url": "data:,PIXELS"}})");
  const std::string shown = text({question_, calling(), result(Json::array({text_part("Screen:"), image}))});
  EXPECT_THAT(shown, HasSubstr("Screen:\n[image not supported"));
  EXPECT_THAT(shown, Not(HasSubstr("PIXELS")));
  EXPECT_THAT(log.str(), HasSubstr("images are not supported"));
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

INSTANTIATE_TEST_SUITE_P(Own, Prompts,
                         testing::Values(WEIR_TEST_DATA "/chat/gemma.jinja", WEIR_TEST_DATA "/chat/qwen.jinja"));
INSTANTIATE_TEST_SUITE_P(Published, Prompts,
                         testing::Values(WEIR_TEMPLATES "/gemma-4-31b.jinja", WEIR_TEMPLATES "/gemma-4-31b-april.jinja",
                                         WEIR_TEMPLATES "/gemma-4-e2b.jinja", WEIR_TEMPLATES "/qwen3.5-4b.jinja"));

Prompt prompt_under(const std::string& source, const Conversation& conversation) {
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

TEST(Repairs, TemplateThatIgnoresToolsRefusesThem) {
  const char* source = "{{ messages[0].content }}";
  EXPECT_EQ(prompt_under(source, thinking({message("user", "a")}, Json::array())).text, "a");
  EXPECT_THAT([&] { prompt_under(source, thinking({message("user", "a")}, ship_tool())); },
              testing::ThrowsMessage<RequestError>(HasSubstr("does not show it tools")));
}

TEST(Continuing, ThoughtIsContinuedIfTheTemplateShowsIt) {
  const Conversation conversation =
      thinking({message("user", "a"), Json{{"role", "assistant"}, {"reasoning", "So, "}}});
  const Prompt prompt = prompt_under("<think>{{ messages[-1].reasoning_content | trim }}</think>", conversation);
  EXPECT_EQ(prompt.text, "<think>So, ");
  EXPECT_EQ(prompt.reply_state, after_cue(qwen_dialect(), "<think>").state);
  EXPECT_THAT([&] { prompt_under("{{ messages[-1].content }}", conversation); },
              testing::ThrowsMessage<RequestError>(HasSubstr("to be continued")));
}

}  // namespace
}  // namespace weir::prompts_test
