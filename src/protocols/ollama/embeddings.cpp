// /api/embed, and the older /api/embeddings.
#include <nlohmann/json.hpp>

#include "protocols/fields/embedding_fields.h"
#include "protocols/ollama/ollama.h"

namespace weir {

void serve_ollama_embed(const CatalogCall& call) {
  const Field input = call.body["input"];
  // Without any, it only loads the model.
  const auto inputs = input && !input.is("") ? read_embedding_inputs(input) : std::vector<EmbeddingInput>();
  const EmbeddingOptions options = read_embedding_options(call.body);
  const OllamaLease lease(call);
  const Embeddings results = embed(lease.model->embedder(), inputs, options);
  LongJson arrays;
  Json reply = {
      {"model", call.model_name.empty() ? lease.model->name : call.model_name},
      {"embeddings", arrays.array(inputs.size(), [&](size_t index) { return describe_vector(results.row(index)); })},
      {"prompt_eval_count", results.tokens}};
  reply.update(lease.durations());
  call.respond(reply, arrays);
}

void serve_ollama_embedding(const CatalogCall& call) {
  const std::string prompt = call.body["prompt"].string_or("");
  const EmbeddingInput input = std::string_view(prompt);
  const OllamaLease lease(call);
  const Embeddings results =
      embed(lease.model->embedder(), {&input, prompt.empty() ? 0U : 1U}, read_embedding_options(call.body));
  call.respond({{"embedding", describe_vector(results.values)}});
}

}  // namespace weir
