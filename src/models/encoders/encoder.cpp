#include "models/encoders/encoder.h"

#include "models/families.h"
#include "models/family.h"
#include "models/towers/tower_binder.h"

namespace weir {
namespace {

const Family& family_for(const Checkpoint& checkpoint) {
  return static_cast<const Family&>(family_of(families(), checkpoint));
}

}  // namespace

bool is_encoder(const Checkpoint& checkpoint) { return family_for(checkpoint).bind_encoder != nullptr; }

bool is_reranker(const Checkpoint& checkpoint) {
  return checkpoint.find("cls.weight") != nullptr || checkpoint.find("cls.output.weight") != nullptr;
}

Dense::Dense(Binder& binder, const std::string& name, int rows, int columns, bool is_precise)
    : matrix(is_precise ? binder.precise_matrix(name + ".weight", rows, columns)
                        : binder.matrix(name + ".weight", rows, columns)) {
  if (binder.has(name + ".bias")) bias = binder.vector(name + ".bias", rows);
}

Tensor Dense::biased(Backend& ops, Tensor product) const {
  if (bias) ops.add(product, bias.repeated(product.rows));
  return product;
}

Encoder::Encoder(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options)
    : ops_(backend), has_sigmoid_(checkpoint.metadata.get(kSigmoidScores, false)) {
  Binder binder(checkpoint, backend, options, checkpoint.tensor("token_embd.weight").rows);
  const Settings& settings = binder.settings();
  facts_.is_reranker = is_reranker(checkpoint);
  pooling_ = facts_.is_reranker ? Pooling::first : static_cast<Pooling>(settings.integer_or("pooling_type", 1, {1, 3}));
  layers_ = family_for(checkpoint).bind_encoder(binder, backend);
  bind_head(binder);
  facts_.model = binder.finish();
  facts_.model.width = binder.width();
  facts_.model.trained_context = settings.integer("context_length", {8, kLongestContext});
}

void Encoder::bind_head(Binder& binder) {
  facts_.dimensions = binder.width();
  const auto add = [&](const std::string& name, int rows) {
    head_.emplace_back(binder, name, rows, std::exchange(facts_.dimensions, rows), true);
  };
  if (!facts_.is_reranker) {
    for (const std::string name : {"output", "dense_2", "dense_3"})
      if (binder.has(name + ".weight")) add(name, binder.rows_of(name + ".weight"));
    return;
  }
  if (!binder.has("cls.weight") || !binder.has("cls.output.weight")) {
    binder.refuse(binder.has("cls.weight") ? "cls.output.weight" : "cls.weight",
                  "is missing, so the scores would be wrong; llama.cpp's converter drops BERT's pooler, so take the "
                  "model's original folder");
  }
  add("cls", binder.width());
  add("cls.output", 1);
}

Tensor Encoder::pool(const Tensor& x, std::span<const int> lengths) const {
  std::vector<float> pooled(lengths.size() * x.columns);
  std::vector<float> values;
  int first = 0;
  for (size_t passage = 0; passage < lengths.size(); first += lengths[passage++]) {
    const int count = pooling_ == Pooling::mean ? lengths[passage] : 1;
    values.clear();
    append_values(ops_, x.slice_rows(first + (pooling_ == Pooling::last ? lengths[passage] - 1 : 0), count), values);
    const std::span sums = std::span(pooled).subspan(passage * x.columns, x.columns);
    for (size_t start = 0; start < values.size(); start += sums.size())
      for (size_t column = 0; column < sums.size(); ++column) sums[column] += values[start + column];
    for (float& sum : sums) sum /= static_cast<float>(count);
  }
  return ops_.write(pooled, x.columns);
}

std::vector<float> Encoder::run(const PassageRows& rows) {
  EncoderPass pass(ops_, rows, pages_);
  Tensor x = pool(layers_(pass), rows.lengths);
  for (const Dense& dense : head_) {
    x = dense.run(ops_, x);
    if (facts_.is_reranker && &dense != &head_.back()) ops_.soft_cap(x, 1);  // tanh
  }
  if (has_sigmoid_) ops_.activate(x, Activation::sigmoid);
  std::vector<float> values;
  append_values(ops_, x, values);
  return values;
}

}  // namespace weir
