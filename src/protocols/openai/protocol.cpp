#include "protocols/routes.h"

namespace weir {

void serve_completions(const Call& call);
void serve_chat_completions(const Call& call);
void serve_chat_input_tokens(const Call& call);
void serve_responses(const Call& call);
void serve_response_input_tokens(const Call& call);
void serve_transcription(const Call& form);
void serve_model(const CatalogCall& call);
void serve_models(const CatalogCall& call);
void serve_embeddings(const CatalogCall& call);
void serve_rerank(const CatalogCall& call);

namespace {

constexpr Route kOpenAiRoutes[]{
    {"GET", "/v1/models", serve_models},
    {"GET", "/v1/models/", serve_model},
    {"POST", "/v1/completions", serve_completions},
    {"POST", "/v1/chat/completions", serve_chat_completions},
    {"POST", "/v1/chat/completions/input_tokens", serve_chat_input_tokens},
    {"POST", "/v1/responses", serve_responses},
    {"POST", "/v1/responses/input_tokens", serve_response_input_tokens},
    {"POST", "/v1/audio/transcriptions", serve_transcription, BodyKind::form},
    {"POST", "/v1/embeddings", serve_embeddings},
    {"POST", "/v1/rerank", serve_rerank},
    {"POST", "/v1/reranking", serve_rerank},
    {"POST", "/v2/rerank", serve_rerank},
    {"POST", "/rerank", serve_rerank},
    {"POST", "/reranking", serve_rerank},
    {"POST", "/embeddings", serve_embeddings},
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
