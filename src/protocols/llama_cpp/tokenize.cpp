// The routes that show how text becomes a prompt, as vLLM and as llama.cpp have them.
#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "protocols/openai/requests.h"
#include "protocols/responding/logprobs.h"
#include "protocols/responding/long_json.h"
#include "protocols/routes.h"

namespace weir {
namespace {

std::vector<Token> tokenize_text(const Call& call) {
  const Field field = call.body.first_of({"prompt", "content"});
  const std::string& text = field.string();
  // vLLM's `prompt` starts a sequence unless told otherwise. llama.cpp's `content` is a fragment unless told otherwise.
  const bool starts_sequence =
      call.body.first_of({"add_special_tokens", "add_special"}).boolean_or(field.path() == "prompt");
  std::vector<ByteSpan> plain;
  if (!call.body["parse_special"].boolean_or(true)) plain.push_back({.begin = 0, .end = text.size()});
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  return starts_sequence ? tokenizer.encode_prompt(text, plain) : tokenizer.encode(text, plain);
}

RenderedChat render_messages(const Call& call) {
  return render_chat(call.model, read_chat_completions_request(call.body), call.scope);
}

Json describe_piece(Token token, std::string_view bytes) {
  return {{"id", token},
          {"piece", is_valid_utf8(bytes) ? Json(bytes) : Json(std::vector<uint8_t>(bytes.begin(), bytes.end()))}};
}

}  // namespace

void serve_tokenize(const Call& call) {
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  const bool with_pieces = call.body["with_pieces"].boolean_or(false);
  const bool with_labels = call.body["return_token_strs"].boolean_or(false);
  const std::vector<Token> tokens = call.body["messages"] ? render_messages(call).tokens : tokenize_text(call);

  LongJson arrays;
  Json response = {{"count", tokens.size()}, {"max_model_len", call.model.engine.facts().context}};
  if (with_labels) {
    response["token_strs"] =
        arrays.array(tokens.size(), [&](size_t index) { return Json(token_label(tokenizer.bytes(tokens[index]))); });
  }
  response["tokens"] = arrays.array(tokens.size(), [&](size_t index) {
    return with_pieces ? describe_piece(tokens[index], tokenizer.bytes(tokens[index])) : Json(tokens[index]);
  });
  call.channel.respond_in_pieces([&](const TextSink& sink) { arrays.write(response, sink); });
}

void serve_detokenize(const Call& call) {
  const Engine& engine = call.model.engine;
  const std::string text = engine.tokenizer().decode(call.body["tokens"].tokens(engine.facts().vocabulary));
  call.respond({{"prompt", text}, {"content", text}});
}

void serve_tokenizer_info(const Call& call) {
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  const std::optional<TemplateSource>& source = call.model.chat_template;
  call.respond({{"bos_token", string_or_null(tokenizer.bos_text())},
                {"eos_token", string_or_null(tokenizer.eos_text())},
                {"chat_template", source ? Json(source->text) : Json()},
                {"model_max_length", call.model.engine.facts().context}});
}

void serve_apply_template(const Call& call) { call.respond({{"prompt", render_messages(call).text}}); }

}  // namespace weir
