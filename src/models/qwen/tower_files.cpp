// How Qwen's vision tower is spelt in snapshots and in Ollama's files.
#include "models/qwen/qwen35.h"
#include "models/towers/spelling.h"

namespace weir {

Checkpoint spell_qwen35_towers(const Checkpoint& stored) {
  TowerSpelling spelling(stored);
  spelling.set("vision.projector_type", "qwen3vl_merger");
  if (spelling.is_snapshot()) {
    spelling.require("vision_config.hidden_act", "gelu_pytorch_tanh");
    spelling.set("vision.embedding_length", stored.metadata.get<int64_t>("vision_config.hidden_size", 1152));
    spelling.set("vision.block_count", stored.metadata.get<int64_t>("vision_config.depth", 27));
    spelling.set("vision.attention.head_count", stored.metadata.get<int64_t>("vision_config.num_heads", 16));
    spelling.copy({{"vision_config.patch_size", "vision.patch_size"},
                   {"vision_config.spatial_merge_size", "vision.spatial_merge_size"},
                   {"text_config.rope_parameters.mrope_section", "rope.dimension_sections"},
                   {"image_processor.image_mean", "vision.image_mean"},
                   {"image_processor.image_std", "vision.image_std"},
                   {"image_processor.size.shortest_edge", "vision.image_min_pixels"},
                   {"image_processor.size.longest_edge", "vision.image_max_pixels"},
                   {"image_processor.min_pixels", "vision.image_min_pixels"},
                   {"image_processor.max_pixels", "vision.image_max_pixels"}});
  } else {
    const std::string prefix = stored.architecture() + ".vision.";
    spelling.copy(
        {{prefix + "shortest_edge", "vision.image_min_pixels"}, {prefix + "longest_edge", "vision.image_max_pixels"}});
  }
  spelling.rename("v", {{"visual.", "v."},
                        {"patch_embed.proj", "patch_embed"},
                        {"patch_embed", "patch_embd"},
                        {"pos_embed", "position_embd"},
                        {"v.merger.norm", "v.post_ln"},
                        {"v.merger.linear_fc1", "mm.0"},
                        {"v.merger.linear_fc2", "mm.2"},
                        {"blocks", "blk"},
                        {"norm1", "ln1"},
                        {"norm2", "ln2"},
                        {"attn.qkv", "attn_qkv"},
                        {"attn.proj", "attn_out"},
                        {"mlp.linear_fc1", "ffn_up"},
                        {"mlp.linear_fc2", "ffn_down"}});
  return std::move(spelling).finish();
}

}  // namespace weir
