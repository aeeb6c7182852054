#include "models/encoders/encoder.h"
#include "models/encoders/encoder_files.h"

namespace weir {
namespace {

TensorRules bert_tensors() {
  constexpr std::pair<const char*, const char*> kParts[]{
      {"embeddings.word_embeddings", "token_embd"},
      {"embeddings.position_embeddings", "position_embd"},
      {"embeddings.token_type_embeddings", "token_types"},
      {"embeddings.LayerNorm", "token_embd_norm"},
      {"encoder.layer.#.attention.self.query", "blk.#.attn_q"},
      {"encoder.layer.#.attention.self.key", "blk.#.attn_k"},
      {"encoder.layer.#.attention.self.value", "blk.#.attn_v"},
      {"encoder.layer.#.attention.output.dense", "blk.#.attn_output"},
      {"encoder.layer.#.attention.output.LayerNorm", "blk.#.attn_output_norm"},
      {"encoder.layer.#.intermediate.dense", "blk.#.ffn_up"},
      {"encoder.layer.#.output.dense", "blk.#.ffn_down"},
      {"encoder.layer.#.output.LayerNorm", "blk.#.layer_output_norm"},
      {"pooler.dense", "pooler"},
      {"classifier", "cls.output"},
      {"classifier.dense", "cls"},
      {"classifier.out_proj", "cls.output"}};
  // The rules only refer to their names.
  static const auto* const names = [&] {
    auto* const all = new std::map<std::string, std::string>;
    for (const auto& [stored, name] : kParts)
      for (const char* ending : {".weight", ".bias"})
        all->emplace(std::string(stored) + ending, std::string(name) + ending);
    return all;
  }();
  TensorRules rules;
  for (const auto& [stored, name] : *names) rules.emplace(stored, TensorRule{name});
  return rules;
}

// BERT's pooler is the first half of its classifier, and of no use without one.
void settle_pooler(Checkpoint& checkpoint) {
  for (const std::string ending : {".weight", ".bias"}) {
    const auto pooler = checkpoint.tensors.extract("pooler" + ending);
    if (pooler && is_reranker(checkpoint)) checkpoint.tensors.emplace("cls" + ending, pooler.mapped());
  }
}

}  // namespace

std::optional<SnapshotTranslation> translate_bert(std::string_view type, const Metadata& file,
                                                  CheckpointPart /*part*/) {
  if (type != "bert" && type != "xlm-roberta") return std::nullopt;
  const TextConfig config(file);
  config.require("hidden_act", "gelu");
  config.require("position_embedding_type", "absolute");
  config.require_off("is_decoder");
  // RoBERTa counts positions from after its padding token.
  const int64_t skipped = type == "bert" ? 0 : config.size("pad_token_id", 1, 0) + 1;
  const int64_t positions = config.size("max_position_embeddings", 512, skipped + 1) - skipped;
  // As sentence-transformers scores.
  const auto activation = config.get("sentence_transformers.activation_fn",
                                     config.get<std::string>("sbert_ce_default_activation_function", "Sigmoid"));
  const auto finish = [=](Checkpoint& checkpoint) {
    const WeightData& table = checkpoint.tensor("position_embd.weight", static_cast<int>(skipped + positions),
                                                checkpoint.tensor("token_embd.weight").columns);
    checkpoint.tensors["position_embd.weight"] =
        table.slice_rows(static_cast<int>(skipped), static_cast<int>(positions));
    settle_pooler(checkpoint);
    checkpoint.metadata.set(kSigmoidScores, is_reranker(checkpoint) && activation.ends_with("Sigmoid"));
    add_sentence_modules(checkpoint);
  };
  return SnapshotTranslation{.architecture = "bert",
                             .keys = {{"block_count", config.layers(12)},
                                      {"context_length", positions},
                                      {"embedding_length", config.size("hidden_size", 768)},
                                      {"feed_forward_length", config.size("intermediate_size", 3072)},
                                      {"attention.head_count", config.size("num_attention_heads", 12)},
                                      {"attention.layer_norm_rms_epsilon", config.get("layer_norm_eps", 1e-12F)}},
                             .tied_output = true,
                             .tensors = bert_tensors(),
                             .finish = finish};
}

void normalise_bert(Checkpoint& checkpoint) {
  Metadata& metadata = checkpoint.metadata;
  metadata.set("bert.attention.layer_norm_rms_epsilon", metadata.get<float>("bert.attention.layer_norm_epsilon"));
}

}  // namespace weir
