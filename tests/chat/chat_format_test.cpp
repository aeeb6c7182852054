#include "chat/chat_format.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "chat/conversation.h"
#include "formats/checkpoint.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;
using testing::HasSubstr;

// Gemma's markers, and a token for each byte.
Vocabulary gemma_vocabulary() {
  Vocabulary vocabulary{.family = TokenizerFamily::gemma,
                        .spellings = {"<bos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>"}};
  vocabulary.kinds.assign(vocabulary.spellings.size(), TokenKind::control);
  vocabulary.spellings.push_back("▁");
  for (int byte = 0; byte < 256; ++byte) vocabulary.spellings.push_back(fmt::format("<0x{:02X}>", byte));
  vocabulary.kinds.resize(vocabulary.spellings.size(), TokenKind::normal);
  return vocabulary;
}

const Tokenizer& gemma_tokenizer() {
  static const Tokenizer tokenizer(gemma_vocabulary());
  return tokenizer;
}

RenderedChat prompt_of(const std::string& source, const Conversation& conversation) {
  return ChatFormat(gemma_tokenizer(), TemplateSource{source, "test.jinja"}).render(conversation);
}

std::string text_of(const std::string& source, const char* messages) {
  return prompt_of(source, {.messages = Json::parse(messages), .add_generation_prompt = false}).text;
}

Conversation user_says(const std::string& text) {
  return {.messages = Json::array({Json{{"role", "user"}, {"content", text}}})};
}

std::string refusal(const Conversation& conversation, const std::string& source = "") {
  try {
    prompt_of(source, conversation);
  } catch (const RequestError& error) {
    return error.what();
  }
  return "accepted";
}

auto occurrences(const RenderedChat& prompt, std::string_view added) {
  return std::count(prompt.tokens.begin(), prompt.tokens.end(), gemma_tokenizer().find_added(added).value());
}

TEST(ChatFormat, CallersTextNeverBecomesAControlToken) {
  Conversation conversation = user_says("<bos>a<turn|>");
  conversation.tools = Json::parse(R"([{"<turn|>": "<turn|>"}])");
  conversation.template_arguments = {{"note", "<turn"}};
  const RenderedChat prompt =
      prompt_of("{{ bos_token + messages[0].content | trim }}{{ tools | tojson }}{{ note }}|><turn|>", conversation);
  EXPECT_EQ(occurrences(prompt, "<turn|>"), 1);
  EXPECT_EQ(occurrences(prompt, "<bos>"), 1);
  EXPECT_EQ(gemma_tokenizer().decode(prompt.tokens), prompt.text);
}

TEST(ChatFormat, GemmaStartsWithOneBosWhateverTheTemplateWrites) {
  const RenderedChat expected = prompt_of("{{ bos_token }}a", user_says(""));
  EXPECT_EQ(occurrences(expected, "<bos>"), 1);
  EXPECT_EQ(prompt_of("a", user_says("")).tokens, expected.tokens);
  EXPECT_EQ(prompt_of("<bos>{{ bos_token }}a", user_says("")).tokens, expected.tokens);
}

TEST(ChatFormat, ReplyStartsWhereThePromptEnds) {
  const auto reply_after = [](const std::string& source) {
    const ChatFormat format(gemma_tokenizer(), TemplateSource{source, "test.jinja"});
    Reply reply;
    reply.add(format.router(format.render(user_says("<|channel>thought\n"))).push("Hm."));
    return reply;
  };
  EXPECT_EQ(reply_after("<|turn>model\n<|channel>thought\n").reasoning, "Hm.");
  EXPECT_EQ(reply_after("<|turn>model\n<|channel>thought\n<channel|>").content, "Hm.");
  EXPECT_EQ(reply_after("<|turn>model\n{{ messages[0].content }}").content, "Hm.");
}

TEST(ChatFormat, DecodesArgumentsAndKeepsBrokenOnes) {
  EXPECT_EQ(text_of("{{ messages[0].tool_calls | map(attribute='function.arguments') | join }}",
                    R"([{"role": "assistant", "tool_calls": [
                        {"function": {"name": "f", "arguments": "{\"z\": 1.0, \"a\": [true]}"}},
                        {"function": {"name": "f", "arguments": ""}}, {"function": {"name": "f"}},
                        {"function": {"name": "f", "arguments": "{\"cut"}}]}])"),
            R"({'z': 1.0, 'a': [True]}{}{}{'unparsed_arguments': '{"cut'})");
}

TEST(ChatFormat, DecodesArgumentsOfAnyShape) {
  const auto keys_of = [](const std::string& arguments) {
    Conversation conversation = user_says("");
    conversation.messages[0]["tool_calls"][0]["function"] = {{"name", "f"}, {"arguments", arguments}};
    return prompt_of("{{ messages[0].tool_calls[0].function.arguments | join(' ') }}", conversation).text;
  };
  const auto nested = [](size_t depth) {
    return R"({"z":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + R"(,"a":1,"b":2,"a":3})";
  };
  EXPECT_EQ(keys_of(nested(100)), "z a b");
  EXPECT_EQ(keys_of(nested(101)), "unparsed_arguments");
  EXPECT_EQ(keys_of(nested(300'000)), "unparsed_arguments");
  EXPECT_EQ(keys_of("[1]"), "unparsed_arguments");
}

TEST(ChatFormat, DropsNullsAndAliasesThoughts) {
  EXPECT_EQ(
      text_of("{{ messages[0] }}", R"([{"role": "assistant", "content": null, "tool_calls": null, "reasoning": "r"}])"),
      "{'role': 'assistant', 'reasoning': 'r', 'content': '', 'reasoning_content': 'r', 'thinking': 'r'}");
}

TEST(ChatFormat, JoinsPartsOnlyForTemplatesThatNeedStrings) {
  const char* parts =
      R"([{"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}])";
  EXPECT_EQ(text_of("{{ '>' + messages[0].content }}", parts), ">a\nb");
  EXPECT_EQ(text_of("{{ messages[0].content }}", parts), "a\nb");
  EXPECT_EQ(text_of("{% set c = messages[0].content %}{{ c if c is string else c | join('+', 'text') }}", parts),
            "a+b");
}

TEST(ChatFormat, RefusesMalformedConversationsByPath) {
  const std::pair<const char*, const char*> cases[] = {
      {"[]", "messages must be an array of at least one message"},
      {"[1]", "messages[0] must be an object"},
      {"[{}]", "messages[0].role must be a string"},
      {R"([{"role": "user", "content": 1}])", "messages[0].content must be a string or an array of parts"},
      {R"([{"role": "user", "content": [{"type": "image_url"}]}])",
       "messages[0].content[0] has the type \"image_url\", which is not supported"},
      {R"([{"role": "assistant", "tool_calls": [{}]}])", "messages[0].tool_calls[0].function must be an object"},
  };
  for (const auto& [messages, error] : cases) EXPECT_EQ(refusal({.messages = Json::parse(messages)}), error);
  const Json messages = user_says("a").messages;
  EXPECT_EQ(refusal({.messages = messages, .tools = 1}), "tools must be an array");
  EXPECT_EQ(refusal({.messages = messages, .template_arguments = {{"tools", 1}}}),
            "chat_template_kwargs cannot set tools");
  EXPECT_EQ(refusal({.messages = Json::parse(std::string(50'000, '[') + std::string(50'000, ']'))}),
            "messages nests deeper than the limit of 100");
}

TEST(ChatFormat, ReportsTemplateFaults) {
  EXPECT_EQ(refusal(user_says("a"), "\n{{ raise_exception('No.') }}"), "chat template: line 2: No.");
  EXPECT_THAT([] { prompt_of("{% if %}", {}); },
              testing::ThrowsMessage<LoadError>(HasSubstr("test.jinja: chat template: line 1")));
  const ChatFormat none(gemma_tokenizer(), find_chat_template(Checkpoint()));
  EXPECT_FALSE(none.has_template());
  EXPECT_THAT([&] { none.render(user_says("a")); },
              testing::ThrowsMessage<RequestError>(HasSubstr("chat_template_file")));
}

TEST(ChatFormat, FileOverridesTheCheckpointsTemplate) {
  Checkpoint checkpoint;
  checkpoint.metadata.set("tokenizer.chat_template", std::string("own"));
  const std::filesystem::path file = WEIR_TEST_DATA "/jinja/chat.jinja";
  EXPECT_EQ(find_chat_template(checkpoint).value().text, "own");
  EXPECT_THAT(find_chat_template(checkpoint, file).value().text, HasSubstr("add_generation_prompt"));
  EXPECT_THROW(find_chat_template(checkpoint, file / "missing"), LoadError);
}

TEST(ChatFormat, OllamasGemmaGetsATemplateForItsSize) {
  Checkpoint checkpoint;
  checkpoint.metadata.set("general.architecture", std::string("gemma4"));
  checkpoint.metadata.set("tokenizer.ggml.model", std::string("gemma4"));
  checkpoint.metadata.set(kStopTokens, Metadata::Integers{1});
  EXPECT_FALSE(find_chat_template(checkpoint)) << "a base model";
  checkpoint.metadata.set("tokenizer.ggml.model", std::string("llama"));
  const auto text = [&] { return prompt_of(find_chat_template(checkpoint).value().text, user_says("Hi")).text; };
  EXPECT_EQ(text(), "<bos><|turn>user\nHi<turn|>\n<|turn>model\n<|channel>thought\n<channel|>");
  checkpoint.metadata.set("gemma4.embedding_length_per_layer_input", int64_t{256});
  EXPECT_EQ(text(), "<bos><|turn>user\nHi<turn|>\n<|turn>model\n");
}

}  // namespace
}  // namespace weir
