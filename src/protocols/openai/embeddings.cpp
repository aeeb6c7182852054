// OpenAI's embeddings, and reranking as Cohere, Jina, vLLM and llama.cpp have it.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/base64.h"
#include "base/log.h"
#include "protocols/fields/embedding_fields.h"
#include "protocols/responding/delivery.h"

namespace weir {
namespace {

Json usage_of(const CatalogCall& call, const Embeddings& results) {
  logger().info("{}: {} tokens in {} texts", call.path, results.tokens, results.count());
  return {{"prompt_tokens", results.tokens}, {"total_tokens", results.tokens}};
}

std::string_view document_text(const Field& document) {
  return (document && document.json().is_object() ? document["text"] : document).string();
}

}  // namespace

void serve_embeddings(const CatalogCall& call) {
  const Field format = call.body["encoding_format"];
  if (format && !format.is("float") && !format.is("base64")) format.refuse(R"("float" or "base64")");
  refuse_unsupported(call.body, {{"messages"}, {"add_special_tokens", "true"}, {"embd_normalize", "2"}});
  const std::vector<EmbeddingInput> inputs = read_embedding_inputs(call.body["input"]);
  if (inputs.empty()) call.body["input"].refuse("a text, or an array that is not empty");
  const EmbeddingOptions options = read_embedding_options(call.body);
  const Lease model = call.acquire();
  const Embeddings results = embed(model->embedder(), inputs, options);

  LongJson arrays;
  const auto describe_one = [&](size_t index) -> Json {
    const std::span<const float> row = results.row(index);
    const Json values = format.is("base64")
                            ? Json(encode_base64({reinterpret_cast<const char*>(row.data()), row.size_bytes()}))
                            : describe_vector(row);
    return {{"object", "embedding"}, {"index", index}, {"embedding", values}};
  };
  call.respond({{"object", "list"},
                {"data", arrays.array(inputs.size(), describe_one)},
                {"model", model->name},
                {"usage", usage_of(call, results)}},
               arrays);
}

void serve_rerank(const CatalogCall& call) {
  const Field& body = call.body;
  refuse_unsupported(body, {{"rank_fields"}, {"max_tokens_per_doc"}, {"max_chunks_per_doc"}});
  const std::string& query = body["query"].string();
  const Field listed = body.first_of({"documents", "texts"});
  if (!listed.json().is_array()) listed.refuse("an array");
  std::vector<std::string_view> documents;
  for (const Field& document : listed.elements(kMostPassages)) documents.push_back(document_text(document));
  const Field top = body["top_n"];
  const size_t wanted = top && top.count(0) > 0 ? top.count(0) : documents.size();
  const bool shows_documents = body["return_documents"].boolean_or(false);
  const Lease model = call.acquire();
  const Embeddings scores = rerank(model->embedder(), query, documents, read_embedding_options(body).truncation);

  std::vector<size_t> order(documents.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return scores.values[index]; });
  LongJson arrays;
  const auto describe_one = [&](size_t rank) {
    Json result = {{"index", order[rank]}, {"relevance_score", scores.values[order[rank]]}};
    if (shows_documents) result["document"] = {{"text", documents[order[rank]]}};
    return result;
  };
  call.respond({{"id", random_id("rerank-")},
                {"object", "list"},
                {"model", model->name},
                {"results", arrays.array(std::min(wanted, order.size()), describe_one)},
                {"usage", usage_of(call, scores)}},
               arrays);
}

}  // namespace weir
