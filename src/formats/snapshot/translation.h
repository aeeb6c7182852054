// A family's file turns config.json into GGUF's keys, and says what becomes of each tensor. Absent keys take the
// defaults of transformers' configuration classes. What the keys cannot express is refused by name.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

namespace weir {

// The text model's part of config.json: "text_config" where there is one, or else the top level.
class TextConfig {
 public:
  explicit TextConfig(const Metadata& file);

  bool contains(std::string_view key) const { return file_.contains(full_key(key)); }
  template <typename T>
  T get(std::string_view key, T fallback) const {
    return file_.get<T>(full_key(key), fallback);
  }
  // An integer from `least` to `most`.
  int64_t size(std::string_view key, int64_t fallback, int64_t least = 1, int64_t most = 1 << 24) const;
  int64_t layers(int64_t fallback) const { return size("num_hidden_layers", fallback, 1, 4096); }
  // A scalar gives one element, and a missing key none.
  std::vector<int64_t> integers(std::string_view key) const { return file_.list<int64_t>(full_key(key)); }
  // The keys of everything nested in the object `key`, without that prefix.
  std::vector<std::string> members(std::string_view key) const { return file_.members(full_key(key)); }

  // 1 for each layer of type `other`, 0 for full attention. Without "layer_types", every `interval`th layer is full.
  Metadata::Integers layers_of_type(std::string_view other, int64_t layers, int64_t interval,
                                    std::span<const std::string_view> also_full = {}) const;
  // Multimodal configurations may say it at the top level alone.
  bool tied_output(bool fallback) const;
  // The key of the object that holds a model's one set of rotary parameters.
  std::string rope_key() const;
  // Refuses every kind of rotation but `kind`, and any scaling. `rope` is the key of the parameters.
  void require_rope(const std::string& rope, std::string_view kind) const;
  // The "rope.scaling.*" keys for linear scaling or YaRN, and none for plain rotation. Refuses other kinds.
  Metadata::Entries rope_scaling(const std::string& rope, int64_t context) const;
  float rope_base(const std::string& rope) const;
  // Above 0 and at most 1.
  float rope_fraction(const std::string& rope, float fallback) const;

  // Refuses `key` unless it is absent or has this value.
  void require(std::string_view key, std::string_view value) const;
  void require_off(std::string_view key) const;
  [[noreturn]] void refuse(std::string_view key, std::string_view value) const;

 private:
  std::string full_key(std::string_view key) const { return prefix_ + std::string(key); }
  std::string rope_type_key(const std::string& rope) const;

  const Metadata& file_;
  std::string prefix_;
};

enum class Transform {
  none,              // stays in the mapping
  to_floats,         // small tensors are F32, as in GGUF
  add_one,           // a norm that multiplies by 1 + w
  negated_exp,       // A_log
  drop_middle_axis,  // a depthwise convolution: [channels, 1, taps]
};

struct TensorRule {
  std::string_view name;
  Transform transform = Transform::none;
};

// By the name in the snapshot, without "model." and "language_model.". "#" stands for the layer on both sides, and "*"
// for an expert or a shard of a table that is stored on its own.
using TensorRules = std::map<std::string_view, TensorRule, std::less<>>;

struct SnapshotTranslation {
  std::string architecture;
  Metadata::Entries keys;          // without the architecture's prefix
  std::vector<std::string> flags;  // whole keys that are true, such as kGroupedValueHeads
  bool tied_output = false;
  bool is_draft_head = false;  // and no model
  TensorRules tensors;         // beside those that all families share
  // Runs last, if set.
  std::function<void(Checkpoint&)> finish;
};

}  // namespace weir
