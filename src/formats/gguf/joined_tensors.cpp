#include "formats/gguf/conventions.h"

#include <vector>

#include "base/error.h"

namespace weir {
namespace {

struct JoinedPart {
  const char* name;
  int64_t rows;
};

constexpr const char* kMixers[][4]{
    {"hc_attn_down_inject.weight", "hc_attn_down.weight", "hc_attn_up.weight", "hc_attn_inject.weight"},
    {"hc_ffn_down_inject.weight", "hc_ffn_down.weight", "hc_ffn_up.weight", "hc_ffn_inject.weight"}};

// Empty unless `kind` names a joined matrix. The layer's output projection tells where the parts meet, and binding
// checks each against the configuration.
std::vector<JoinedPart> parts_of(const Checkpoint& checkpoint, const std::string& block, std::string_view kind,
                                 int64_t rows, bool gates_queries) {
  if (kind == "ssm_beta_alpha.weight") return {{"ssm_beta.weight", rows / 2}, {"ssm_alpha.weight", rows - rows / 2}};
  if (kind == "attn_qkv_gate.weight") {
    const int values = checkpoint.tensor(block + "ssm_out.weight").columns;
    return {{"attn_qkv.weight", rows - values}, {"attn_gate.weight", values}};
  }
  for (const auto& [joined, down, up, inject] : kMixers) {
    if (kind != joined) continue;
    const int rank = checkpoint.tensor(block + up).columns;
    return {{down, rank}, {inject, rows - rank}};
  }
  // DeltaNet's own projection has this name too.
  const WeightData* const output = checkpoint.find(block + "attn_output.weight");
  if (kind != "attn_qkv.weight" || output == nullptr) return {};
  const int64_t queries = int64_t{output->columns} * (gates_queries ? 2 : 1);
  const int64_t keys = (rows - queries) / 2;
  return {{"attn_q.weight", queries}, {"attn_k.weight", keys}, {"attn_v.weight", rows - queries - keys}};
}

}  // namespace

void split_joined_tensors(Checkpoint& checkpoint, bool gates_queries) {
  decltype(checkpoint.tensors) split;
  const auto add = [&](const std::string& name, WeightData data) {
    if (!split.emplace(name, std::move(data)).second)
      throw LoadError("{}: tensor {} appears both alone and joined with others", checkpoint.source(), name);
  };
  for (const auto& [name, data] : checkpoint.tensors) {
    const std::string block = name.starts_with("blk.") ? name.substr(0, name.find('.', 4) + 1) : "";
    const std::vector<JoinedPart> parts =
        parts_of(checkpoint, block, name.substr(block.size()), data.rows, gates_queries);
    if (parts.empty()) add(name, data);
    int first = 0;
    for (const auto& [part, rows] : parts) {
      if (rows < 1 || rows > data.rows - first)
        throw LoadError("{}: tensor {} has {} rows, too few for its parts", checkpoint.source(), name, data.rows);
      add(block + part, data.slice_rows(first, static_cast<int>(rows)));
      first += static_cast<int>(rows);
    }
  }
  checkpoint.tensors = std::move(split);
}

}  // namespace weir
