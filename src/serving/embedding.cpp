#include "serving/embedding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cancellation.h"
#include "base/utf8.h"

namespace weir {
namespace {

// A request's passages. Each is checked before any runs.
class PassageList {
 public:
  PassageList(const Embedder& model, std::optional<int> truncation, size_t count)
      : model_(model),
        most_(truncation ? std::min(*truncation, model.context()) : SIZE_MAX),
        prompt_(model.checkpoint().metadata.get<std::string>(kDefaultPrompt, "")) {
    if (count > kMostPassages) throw RequestError("there are {} texts, and the limit is {}", count, kMostPassages);
  }

  std::vector<Token> encode(std::string_view text, bool has_prompt = true) const {
    throw_if_cancelled();
    if (!is_valid_utf8(text)) throw RequestError("the text is not valid UTF-8");
    return model_.tokenizer().encode(has_prompt && !prompt_.empty() ? prompt_ + std::string(text) : text);
  }

  void add(const EmbeddingInput& input) {
    if (const auto* text = std::get_if<std::string_view>(&input))
      return keep(model_.tokenizer().single(encode(*text), most_));
    const auto& tokens = std::get<std::vector<Token>>(input);
    keep({{tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(std::min(tokens.size(), most_))}});
  }

  void add_pair(const std::vector<Token>& query, std::string_view document) {
    keep(model_.tokenizer().pair(query, encode(document, false), most_));
  }

  Embeddings run() const {
    Embeddings results{model_.run(passages_), model_.facts().dimensions};
    for (const Passage& passage : passages_) results.tokens += std::ssize(passage.tokens);
    return results;
  }

 private:
  void keep(Passage passage) {
    const size_t count = passage.tokens.size();
    if (count == 0) throw RequestError("input {} has no token", passages_.size());
    if (std::cmp_greater(count, model_.context()))
      throw ContextExceededError(count, model_.context(), passages_.size());
    passages_.push_back(std::move(passage));
  }

  const Embedder& model_;
  size_t most_;
  std::string prompt_;
  std::vector<Passage> passages_;
};

double dot_product(std::span<const float> first, std::span<const float> second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

}  // namespace

Embeddings embed(const Embedder& model, std::span<const EmbeddingInput> inputs, const EmbeddingOptions& options) {
  if (model.facts().is_reranker) throw RequestError("this model is a reranker, and gives no embeddings");
  if (options.dimensions < 0 || options.dimensions > model.facts().dimensions)
    throw RequestError("dimensions is {}, but this model has {}", options.dimensions, model.facts().dimensions);
  PassageList passages(model, options.truncation, inputs.size());
  for (const EmbeddingInput& input : inputs) passages.add(input);
  Embeddings results = passages.run();
  const int kept = options.dimensions > 0 ? options.dimensions : results.dimensions;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::span<const float> row = results.row(index).first(kept);
    const double length = std::max(std::sqrt(dot_product(row, row)), 1e-12);
    for (int column = 0; column < kept; ++column)
      results.values[index * kept + column] = static_cast<float>(row[column] / length);
  }
  results.values.resize(inputs.size() * kept);
  results.dimensions = kept;
  return results;
}

Embeddings rerank(const Embedder& model, std::string_view query, std::span<const std::string_view> documents,
                  std::optional<int> truncation) {
  if (model.facts().is_reranker) {
    PassageList pairs(model, truncation, documents.size());
    std::vector<Token> tokens = pairs.encode(query);
    // Each pair copies them.
    if (truncation) tokens.resize(std::min<size_t>(tokens.size(), size_t{2} * model.context()));
    for (const std::string_view document : documents) pairs.add_pair(tokens, document);
    return pairs.run();
  }
  const EmbeddingInput question = query;
  const Embeddings wanted = embed(model, {&question, 1}, {truncation});
  const Embeddings offered =
      embed(model, std::vector<EmbeddingInput>(documents.begin(), documents.end()), {truncation});
  Embeddings cosines{{}, 1, wanted.tokens + offered.tokens};
  for (size_t index = 0; index < documents.size(); ++index)
    cosines.values.push_back(static_cast<float>(dot_product(wanted.row(0), offered.row(index))));
  return cosines;
}

}  // namespace weir
