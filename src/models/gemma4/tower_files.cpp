// How the towers of Gemma 4 are spelt in snapshots and in Ollama's files.
#include "models/gemma4/gemma4.h"
#include "models/towers/spelling.h"

namespace weir {
namespace {

void spell_vision_tower(TowerSpelling& spelling) {
  spelling.set("vision.projector_type", "gemma4v");
  spelling.require("vision_config.hidden_activation", "gelu_pytorch_tanh");
  spelling.require("vision_config.rope_parameters.rope_theta", 100.0);
  spelling.set("vision.embedding_length", spelling.stored().get<int64_t>("vision_config.hidden_size", 768));
  spelling.set("vision.block_count", spelling.stored().get<int64_t>("vision_config.num_hidden_layers", 16));
  spelling.set("vision.attention.head_count", spelling.stored().get<int64_t>("vision_config.num_attention_heads", 12));
  spelling.rename("vision_tower.", {{"vision_tower.", "v."},
                                    {"patch_embedder.input_proj", "patch_embd"},
                                    {"patch_embedder.position_embedding_table", "position_embd.weight"},
                                    {"encoder.layers", "blk"},
                                    {".linear.", "."},
                                    {"input_layernorm", "ln1"},
                                    {"post_attention_layernorm", "attn_post_norm"},
                                    {"pre_feedforward_layernorm", "ln2"},
                                    {"post_feedforward_layernorm", "ffn_post_norm"},
                                    {"self_attn.o_proj", "attn_out"},
                                    {"self_attn.", "attn_"},
                                    {"mlp.", "ffn_"},
                                    {"_proj.", "."}});
}

void spell_vision_embedder(TowerSpelling& spelling) {
  spelling.set("vision.projector_type", "gemma4uv");
  spelling.set("vision.embedding_length", spelling.stored().get<int64_t>("vision_config.mm_embed_dim", 3840));
  spelling.set("vision.block_count", int64_t{0});
  const Respellings names{{"embed_vision.", "v."},       {"vision_embedder.", "v."},
                          {"patch_ln", "patch_norm."},   {"pos_norm", "patch_norm.3"},
                          {"patch_dense", "patch_embd"}, {"pos_embedding", "position_embd.weight"}};
  // transformers has saved them under both names.
  for (const char* prefix : {"vision_embedder.", "embed_vision.p"}) spelling.rename(prefix, names);
}

void spell_audio_tower(TowerSpelling& spelling) {
  spelling.require("audio_config.hidden_act", "silu");
  spelling.require("audio_config.attention_context_left", 13.0);
  spelling.require("audio_config.attention_context_right", 0.0);
  spelling.require("audio_config.attention_logit_cap", 50.0);
  spelling.require("audio_config.residual_weight", 0.5);
  spelling.set("audio.embedding_length", spelling.stored().get<int64_t>("audio_config.hidden_size", 1024));
  spelling.set("audio.block_count", spelling.stored().get<int64_t>("audio_config.num_hidden_layers", 12));
  spelling.set("audio.attention.head_count", spelling.stored().get<int64_t>("audio_config.num_attention_heads", 8));
  spelling.rename("audio_tower.", {{"audio_tower.", "a."},
                                   {"subsample_conv_projection.input_proj_linear", "input_projection"},
                                   {"subsample_conv_projection.layer", "conv1d."},
                                   {".conv.", "."},
                                   {"output_proj", "pre_encode.out"},
                                   {"layers", "blk"},
                                   {".linear.", "."},
                                   {"feed_forward1.pre_layer_norm", "ffn_norm"},
                                   {"feed_forward1.ffw_layer_1", "ffn_up"},
                                   {"feed_forward1.ffw_layer_2", "ffn_down"},
                                   {"feed_forward1.post_layer_norm", "ffn_post_norm"},
                                   {"feed_forward2.pre_layer_norm", "ffn_norm_1"},
                                   {"feed_forward2.ffw_layer_1", "ffn_up_1"},
                                   {"feed_forward2.ffw_layer_2", "ffn_down_1"},
                                   {"feed_forward2.post_layer_norm", "ffn_post_norm_1"},
                                   {"norm_pre_attn", "attn_pre_norm"},
                                   {"norm_post_attn", "attn_post_norm"},
                                   {"self_attn.relative_k_proj", "attn_k_rel"},
                                   {"self_attn.per_dim_scale", "per_dim_scale.weight"},
                                   {"self_attn.post", "attn_out"},
                                   {"self_attn.", "attn_"},
                                   {"_proj.", "."},
                                   {"lconv1d.conv_norm", "norm_conv"},
                                   {"lconv1d.pre_layer_norm", "conv_norm"},
                                   {"lconv1d.linear_start", "conv_pw1"},
                                   {"lconv1d.depthwise_conv1d", "conv_dw"},
                                   {"lconv1d.linear_end", "conv_pw2"},
                                   {"norm_out", "ln2"}});
}

void spell_gemma_snapshot(TowerSpelling& spelling) {
  spelling.copy({{"vision_config.patch_size", "vision.patch_size"},
                 {"vision_config.pooling_kernel_size", "vision.projector.scale_factor"},
                 {"vision_config.rms_norm_eps", "vision.attention.layer_norm_epsilon"},
                 {"image_processor.max_soft_tokens", "vision.max_soft_tokens"}});
  spelling.set("vision.is_bidirectional", spelling.stored().contains("text_config.use_bidirectional_attention"));
  if (spelling.has_tensors("vision_tower.")) {
    spell_vision_tower(spelling);
  } else if (spelling.has_tensors("embed_vision.")) {
    spell_vision_embedder(spelling);
  }
  if (spelling.has_tensors("embed_audio."))
    spelling.set("audio.projector_type", spelling.has_tensors("audio_tower.") ? "gemma4a" : "gemma4ua");
  if (spelling.has_tensors("audio_tower.")) spell_audio_tower(spelling);
  spelling.rename("embed_", {{"multimodal_embedder.", ""},
                             {"embed_vision.embedding_projection", "mm.input_projection"},
                             {"embed_audio.embedding_projection", "mm.a.input_projection"}});
}

void spell_ollamas_gemma(TowerSpelling& spelling) {
  if (spelling.has_tensors("v.")) spelling.set("vision.projector_type", "gemma4v");
  if (spelling.has_tensors("a.")) spelling.set("audio.projector_type", "gemma4a");
  spelling.rename("model.vision_tower.", {{"model.vision_tower.", "v."}});
  if (!spelling.has_tensors("mm.a.fc.")) return;
  spelling.rename("a.", {{"pre_encode.out", "input_projection"},
                         {"ln1", "attn_pre_norm"},
                         {"ln2", "attn_post_norm"},
                         {"layer_pre_norm", "ln2"},
                         {"linear_pos", "attn_k_rel"}});
  spelling.rename("mm.a.fc.", {{"mm.a.fc", "a.pre_encode.out"}});
}

}  // namespace

Checkpoint spell_gemma4_towers(const Checkpoint& stored) {
  TowerSpelling spelling(stored);
  (spelling.is_snapshot() ? spell_gemma_snapshot : spell_ollamas_gemma)(spelling);
  return std::move(spelling).finish();
}

}  // namespace weir
