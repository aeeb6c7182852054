#include <ctime>

#include "protocols/routes.h"

namespace weir {

void serve_completions(const Call& call);
void serve_chat_completions(const Call& call);
void serve_chat_input_tokens(const Call& call);
void serve_responses(const Call& call);
void serve_response_input_tokens(const Call& call);
void serve_transcription(const Call& form);

namespace {

Json describe_model(const ServedModel& model) {
  static const std::time_t created = std::time(nullptr);
  const EngineFacts& facts = model.engine.facts();
  Json inputs = {"text"};
  for (const MediaKind kind : {MediaKind::image, MediaKind::audio})
    if (model.takes(kind)) inputs.push_back(name_of(kind));
  // vLLM's clients read the context from max_model_len, and llama.cpp's from meta.
  return {{"id", model.name},
          {"object", "model"},
          {"created", created},
          {"owned_by", "weir"},
          {"max_model_len", facts.context},
          {"architecture", {{"input_modalities", inputs}, {"output_modalities", {"text"}}}},
          {"meta", {{"n_ctx", facts.context}, {"n_ctx_train", facts.trained_context}, {"n_vocab", facts.vocabulary}}}};
}

void serve_model(const Call& call) {
  call.respond(describe_model(call.catalog.find(call.path.substr(call.path.find("models/") + 7))));
}

void serve_models(const Call& call) {
  Json models = Json::array();
  for (const ServedModel& model : call.catalog.models()) models.push_back(describe_model(model));
  call.respond({{"object", "list"}, {"data", std::move(models)}});
}

constexpr Route kOpenAiRoutes[]{
    {"GET", "/v1/models", serve_models},
    {"GET", "/v1/models/", serve_model},
    {"POST", "/v1/completions", serve_completions},
    {"POST", "/v1/chat/completions", serve_chat_completions},
    {"POST", "/v1/chat/completions/input_tokens", serve_chat_input_tokens},
    {"POST", "/v1/responses", serve_responses},
    {"POST", "/v1/responses/input_tokens", serve_response_input_tokens},
    {"POST", "/v1/audio/transcriptions", serve_transcription, BodyKind::form},
    {"POST", "/audio/transcriptions", serve_transcription, BodyKind::form},
    {"GET", "/models", serve_models},
    {"POST", "/chat/completions", serve_chat_completions},
    {"POST", "/chat/completions/input_tokens", serve_chat_input_tokens},
    {"POST", "/responses", serve_responses},
    {"POST", "/responses/input_tokens", serve_response_input_tokens},
};

}  // namespace

extern const Protocol kOpenAi{kOpenAiRoutes};

}  // namespace weir
