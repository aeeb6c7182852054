#include "protocols/routes.h"

namespace weir {

void serve_ollama_chat(const CatalogCall& call);
void serve_ollama_generation(const CatalogCall& call);
void serve_ollama_embed(const CatalogCall& call);
void serve_ollama_embedding(const CatalogCall& call);
void serve_ollama_tags(const CatalogCall& call);
void serve_ollama_running(const CatalogCall& call);
void serve_ollama_show(const CatalogCall& call);
void serve_ollama_pull(const CatalogCall& call);
void serve_ollama_delete(const CatalogCall& call);

namespace {

// Clients decide by this what they may ask for, so it is the release of Ollama whose protocol this is.
void serve_ollama_version(const CatalogCall& call) { call.respond({{"version", "0.14.0"}}); }

Json describe_ollama_error(const ApiError& error) { return {{"error", error.what()}}; }

constexpr Route kOllamaRoutes[]{
    {"POST", "/api/chat", serve_ollama_chat},
    {"POST", "/api/generate", serve_ollama_generation},
    {"POST", "/api/embed", serve_ollama_embed},
    {"POST", "/api/embeddings", serve_ollama_embedding},
    {"GET", "/api/tags", serve_ollama_tags},
    {"GET", "/api/ps", serve_ollama_running},
    {"POST", "/api/show", serve_ollama_show},
    {"GET", "/api/version", serve_ollama_version},
    {.method = "POST", .path = "/api/pull", .serve = serve_ollama_pull, .changes_files = true},
    {.method = "DELETE", .path = "/api/delete", .serve = serve_ollama_delete, .changes_files = true},
};

}  // namespace

extern const Protocol kOllama{kOllamaRoutes, "/api/", describe_ollama_error};

}  // namespace weir
