// How Qwen4's snapshots, GGUF files and draft heads differ from Qwen3.5's.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/utf8.h"
#include "models/qwen/qwen35.h"

namespace weir {
namespace {

constexpr const char* kHashConstants[]{"ple.layer_multipliers", "ple.head_offsets", "ple.head_vocab_sizes"};

TensorRules qwen4_tensors() {
  using enum Transform;
  TensorRules rules{
      {"hyper_connection_mixer.hc_norm.weight", {"output_hc_norm.weight", add_one}},
      {"hyper_connection_mixer.input_mix_weight_down.weight", {"output_hc_down.weight"}},
      {"hyper_connection_mixer.input_mix_weight_up.weight", {"output_hc_up.weight"}},
      {"layers.#.attn_hyper_connection.hc_norm.weight", {"blk.#.hc_attn_norm.weight", add_one}},
      {"layers.#.attn_hyper_connection.input_mix_weight_down.weight", {"blk.#.hc_attn_down.weight"}},
      {"layers.#.attn_hyper_connection.input_mix_weight_up.weight", {"blk.#.hc_attn_up.weight"}},
      {"layers.#.attn_hyper_connection.block_inject_weight.weight", {"blk.#.hc_attn_inject.weight"}},
      {"layers.#.mlp_hyper_connection.hc_norm.weight", {"blk.#.hc_ffn_norm.weight", add_one}},
      {"layers.#.mlp_hyper_connection.input_mix_weight_down.weight", {"blk.#.hc_ffn_down.weight"}},
      {"layers.#.mlp_hyper_connection.input_mix_weight_up.weight", {"blk.#.hc_ffn_up.weight"}},
      {"layers.#.mlp_hyper_connection.block_inject_weight.weight", {"blk.#.hc_ffn_inject.weight"}},

      {"layers.#.self_attn.indexer.index_qk_proj.weight", {"blk.#.indexer.qk_proj.weight"}},
      {"layers.#.self_attn.indexer.q_layernorm.weight", {"blk.#.indexer.q_norm.weight", add_one}},
      {"layers.#.self_attn.indexer.k_layernorm.weight", {"blk.#.indexer.k_norm.weight", add_one}},

      {"layers.#.ple.key_proj.weight", {"blk.#.ple_key.weight"}},
      {"layers.#.ple.value_proj.weight", {"blk.#.ple_value.weight"}},
      {"layers.#.ple.norm_key.weight", {"blk.#.ple_norm_key.weight", add_one}},
      {"layers.#.ple.norm_query.weight", {"blk.#.ple_norm_query.weight", add_one}},
      {"layers.#.ple.norm_conv.weight", {"blk.#.ple_norm_conv.weight", add_one}},
      {"layers.#.ple.conv1d.weight", {"blk.#.ple_conv1d.weight", drop_middle_axis}},
      {"layers.#.ple.ple_embedding.ngram_embedding.weight", {kLayerEmbeddings}},
      {"layers.#.ple.ple_embedding.ngram_embedding.shard_*.weight", {kLayerEmbeddings}},
      {"layers.#.ple.ple_embedding.layer_multipliers", {kHashConstants[0]}},
      {"layers.#.ple.ple_embedding.ngram_heads_offsets", {kHashConstants[1]}},
      {"layers.#.ple.ple_embedding.ngram_heads_vocab_sizes", {kHashConstants[2]}},
  };
  rules.merge(qwen35_files().tensors);
  return rules;
}

// For the names of the draft head, without their "mtp.".
TensorRules qwen4_head_tensors() {
  using enum Transform;
  TensorRules rules{{"fc_embedding.weight", {"fc_embedding"}},
                    {"fc_hidden.weight", {"fc_hidden"}},
                    {"pre_fc_norm_embedding.weight", {"blk.0.nextn.enorm.weight", add_one}},
                    {"pre_fc_norm_hidden.weight", {"blk.0.nextn.hnorm.weight", add_one}},
                    {"hyper_connection_mixer.hc_norm.weight", {"blk.0.nextn.hc_head_norm.weight", add_one}},
                    {"hyper_connection_mixer.input_mix_weight_down.weight", {"blk.0.nextn.hc_head_down.weight"}},
                    {"hyper_connection_mixer.input_mix_weight_up.weight", {"blk.0.nextn.hc_head_up.weight"}}};
  rules.merge(qwen4_tensors());
  return rules;
}

std::string qwen4_key(std::string_view key) { return fmt::format("{}.{}", kQwen4, key); }

// A snapshot joins them, the queries first.
void split_index_projections(Checkpoint& checkpoint) {
  const int blocks = checkpoint.metadata.get<int>(qwen4_key("block_count"));
  for (int index = 0; index < blocks; ++index) {
    const std::string name = block_name(index) + "indexer.";
    if (checkpoint.find(name + "qk_proj.weight") == nullptr) continue;
    const int size = checkpoint.metadata.get<int>(qwen4_key("attention.indexer.key_length"));
    const WeightData joined = checkpoint.tensors.extract(name + "qk_proj.weight").mapped();
    if (size < 1 || joined.rows <= size)
      throw LoadError("{}: tensor {}qk_proj.weight has {} rows, too few for its parts", checkpoint.source(), name,
                      joined.rows);
    checkpoint.tensors[name + "q_proj.weight"] = joined.slice_rows(0, joined.rows - size);
    checkpoint.tensors[name + "k_proj.weight"] = joined.slice_rows(joined.rows - size, size);
  }
}

// They are 64-bit integers, which the reader has viewed as pairs of floats.
void move_hash_constants(Checkpoint& checkpoint) {
  for (const char* const name : kHashConstants) {
    const WeightData* const stored = checkpoint.find(name);
    if (stored == nullptr) continue;
    Metadata::Integers values(stored->rows);
    if (stored->columns != 2 || stored->bytes() != sizeof(int64_t) * values.size())
      throw LoadError("{}: the tensor for {} must be a list of type I64", checkpoint.source(), name);
    std::memcpy(values.data(), stored->matrices.front(), stored->bytes());
    checkpoint.metadata.set(qwen4_key(name), std::move(values));
    checkpoint.tensors.erase(name);
  }
}

Metadata::Entries ngram_keys(const TextConfig& config, int64_t width) {
  Metadata::Integers layers = config.integers("ple_layer_ids");
  if (layers.empty()) return {};
  if (layers.size() > 1 || layers[0] < 1) config.refuse("ple_layer_ids", fmt::format("[{}]", fmt::join(layers, ", ")));
  const std::vector<int64_t> ends = config.integers("eos_token_id");
  if (ends.empty()) config.refuse("eos_token_id", "null");
  const int64_t longest = config.size("ngram_size", 3, 2);
  const int64_t heads = config.size("heads_per_ngram", 8);
  return {{"ple.layers", Metadata::Integers{layers[0] - 1}},
          {"ple.ngram_size", longest},
          {"ple.heads_per_ngram", heads},
          {"ple.conv_kernel", config.size("ple_conv_kernel_size", 4)},
          {"ple.eos_token_id", ends.front()},
          {"embedding_length_per_layer_input", config.size("ple_embed_dim", width) / ((longest - 1) * heads)}};
}

std::optional<SnapshotTranslation> translate_qwen4(std::string_view type, const Metadata& file,
                                                   CheckpointPart /*part*/) {
  const bool experts = type == "qwen4_moe" || type == "qwen4_exp";
  if (type != "qwen4" && !experts) return std::nullopt;
  const TextConfig config(file);
  constexpr std::string_view kAttentionTypes[]{"indexed_attention", "qwen_sparse_attention"};
  SnapshotTranslation translation = translate_qwen(config, experts, kAttentionTypes);
  translation.architecture = kQwen4;
  translation.tensors = qwen4_tensors();
  const auto gate = config.get<std::string>("output_gate_type", "silu");
  if (gate != "silu" && gate != "sigmoid") config.refuse("output_gate_type", quote(gate));
  if (gate == "silu") translation.flags.emplace_back(kSiluOutputGate);

  config.size("indexer_kv_heads", 1, 1, 1);
  Metadata::Entries& keys = translation.keys;
  Metadata::Integers ratios = std::get<Metadata::Integers>(keys.at("attention.recurrent_layers"));
  for (int64_t& ratio : ratios) ratio = ratio == 1 ? 0 : config.size("indexer_compress_ratio", 4);
  keys.insert({{"hyper_connection.count", config.size("hc_count", 4)},
               {"hyper_connection.low_rank", config.size("hc_lowrank", 320)},
               {"attention.compress_ratios", ratios},
               {"attention.indexer.head_count", config.size("indexer_n_heads", experts ? 4 : 16)},
               {"attention.indexer.key_length", config.size("indexer_head_dim", 256)},
               {"attention.indexer.top_k", config.size("indexer_budget", 2048)}});
  if (experts) {
    keys["expert_count"] = config.size("num_experts", 512);
    keys["expert_used_count"] = config.size("num_experts_per_tok", 10);
    keys.merge(ngram_keys(config, std::get<int64_t>(keys.at("embedding_length"))));
  }
  translation.finish = [](Checkpoint& checkpoint) {
    split_index_projections(checkpoint);
    move_hash_constants(checkpoint);
  };
  return translation;
}

// A snapshot has the two halves of the head's first projection apart.
void join_head_projections(Checkpoint& head) {
  if (head.find("fc_embedding") == nullptr) return;
  const WeightData& left = head.tensor("fc_embedding");
  const WeightData& right = head.tensor("fc_hidden", left.rows, left.columns);
  if (left.type != right.type) throw LoadError("{}: mtp.fc_embedding and mtp.fc_hidden differ in type", head.source());
  const size_t size = row_bytes(left.type, left.columns);
  const auto bytes = std::make_shared<std::vector<std::byte>>();
  for (size_t first = 0; first < size * left.rows; first += size)
    for (const WeightData* half : {&left, &right})
      bytes->insert(bytes->end(), half->matrices.front() + first, half->matrices.front() + first + size);
  head.tensors["blk.0.nextn.eh_proj.weight"] = {left.type, left.rows, 2 * left.columns, {bytes->data()}, bytes};
  head.tensors.erase("fc_embedding");
  head.tensors.erase("fc_hidden");
}

std::optional<Checkpoint> extract_qwen4_head(const Checkpoint& file) {
  if (file.architecture() != kQwen4) return std::nullopt;
  std::optional<Checkpoint> head = extract_qwen_head(file, qwen4_head_tensors());
  if (!head) return head;
  split_index_projections(*head);
  join_head_projections(*head);
  const bool is_sparse = head->find("blk.0.indexer.q_proj.weight") != nullptr;
  const std::vector<int64_t> ratios = file.metadata.list<int64_t>(qwen4_key("attention.compress_ratios"));
  head->metadata.set(qwen4_key("attention.compress_ratios"),
                     is_sparse && !ratios.empty() ? *std::max_element(ratios.begin(), ratios.end()) : int64_t{0});
  return head;
}

}  // namespace

FamilyFiles qwen4_files() {
  FamilyFiles files = qwen35_files();
  files.title = "Qwen4";
  files.architectures = {kQwen4};
  files.translate = translate_qwen4;
  files.tensors = qwen4_tensors();
  files.keys.insert(std::begin(kHashConstants), std::end(kHashConstants));
  files.keys.insert({"hyper_connection.count", "hyper_connection.low_rank", "attention.compress_ratios",
                     "attention.indexer.head_count", "attention.indexer.key_length", "attention.indexer.top_k",
                     "ple.layers", "ple.ngram_size", "ple.heads_per_ngram", "ple.conv_kernel", "ple.eos_token_id",
                     "ple.image_token_id"});
  files.extract_head = extract_qwen4_head;
  return files;
}

}  // namespace weir
