// BERT and XLM-RoBERTa: learnt positions, biases everywhere, and a LayerNorm after each sum.
#include <cmath>

#include "models/encoders/encoder_files.h"
#include "models/family.h"
#include "models/towers/tower_binder.h"

namespace weir {
namespace {

TowerNorm bind_layer_norm(Binder& binder, const std::string& name) {
  return {binder.norm(name + ".weight"), true, binder.vector(name + ".bias", binder.width())};
}

struct BertLayer {
  BertLayer(Binder& binder, const std::string& block, int width, int hidden)
      : query(binder, block + "attn_q", width, width),
        key(binder, block + "attn_k", width, width),
        value(binder, block + "attn_v", width, width),
        output(binder, block + "attn_output", width, width),
        up(binder, block + "ffn_up", hidden, width),
        down(binder, block + "ffn_down", width, hidden),
        attention_norm(bind_layer_norm(binder, block + "attn_output_norm")),
        feed_forward_norm(bind_layer_norm(binder, block + "layer_output_norm")) {}

  Dense query, key, value, output, up, down;
  TowerNorm attention_norm, feed_forward_norm;
};

class Bert {
 public:
  Bert(Binder& binder, Backend& backend)
      : words_(binder.table("token_embd.weight", binder.width())),
        positions_(backend.load_table(binder.stored_table("position_embd.weight", binder.width()))),
        types_(backend.load_table(binder.stored_table("token_types.weight", binder.width()))),
        embedding_norm_(bind_layer_norm(binder, "token_embd_norm")) {
    const Settings& settings = binder.settings();
    settings.integer("context_length", {1, positions_->rows});
    const int heads = settings.integer("attention.head_count", {1, kMostHeads});
    settings.expect_divisor("attention.head_count", heads, binder.width());
    head_size_ = settings.head_size("attention.head_count", binder.width() / heads);
    const int hidden = settings.integer("feed_forward_length");
    for (int index = 0; index < settings.integer("block_count", {1, kMostLayers}); ++index)
      layers_.emplace_back(binder, block_name(index), binder.width(), hidden);
  }

  Tensor run(EncoderPass& pass) const {
    Backend& ops = pass.ops;
    Tensor x = embed(pass);
    for (const BertLayer& layer : layers_) {
      const Matrix* const matrices[]{layer.query.matrix.get(), layer.key.matrix.get(), layer.value.matrix.get()};
      const std::vector<Tensor> heads = ops.project(x, matrices);
      const Tensor attended =
          pass.attend(layer.query.biased(ops, heads[0]), layer.key.biased(ops, heads[1]),
                      layer.value.biased(ops, heads[2]), head_size_, 1 / std::sqrt(static_cast<float>(head_size_)));
      ops.add(x, layer.output.run(ops, attended));
      x = layer.attention_norm.run(ops, x);

      const Tensor hidden = layer.up.run(ops, x);
      ops.activate(hidden, Activation::erf_gelu);
      ops.add(x, layer.down.run(ops, hidden));
      x = layer.feed_forward_norm.run(ops, x);
    }
    return x;
  }

 private:
  Tensor embed(EncoderPass& pass) const {
    std::vector<int32_t> positions;
    for (const RowPlace& place : pass.places) positions.push_back(place.position);
    std::vector<int32_t> types = pass.rows.types;
    for (int32_t& type : types) type = std::min(type, types_->rows - 1);
    const Tensor x = pass.ops.embed(*words_, pass.rows.tokens, 1);
    pass.ops.add(x, pass.ops.embed(*types_, types, 1));
    pass.ops.add(x, pass.ops.embed(*positions_, positions, 1));
    return embedding_norm_.run(pass.ops, x);
  }

  std::unique_ptr<Table> words_, positions_, types_;
  TowerNorm embedding_norm_;
  int head_size_ = 0;
  std::vector<BertLayer> layers_;
};

EncoderLayers bind_bert(Binder& binder, Backend& backend) {
  return [bert = std::make_shared<Bert>(binder, backend)](EncoderPass& pass) { return bert->run(pass); };
}

}  // namespace

Family bert_family() {
  return {{.title = "BERT, XLM-RoBERTa",
           .architectures = {"bert"},
           .translate = translate_bert,
           .keys = {"attention.causal"},
           .activation = "gelu",
           .normalise = normalise_bert},
          nullptr,
          nullptr,
          nullptr,
          bind_bert};
}

}  // namespace weir
