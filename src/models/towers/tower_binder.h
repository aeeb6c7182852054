// Binder's counterpart for towers. It checks every shape at once, but reads only the vectors.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "formats/checkpoint.h"
#include "models/settings.h"
#include "models/towers/towers.h"

namespace weir {

// A matrix, with the bias and the limits that its checkpoint gives it.
class Linear {
 public:
  int rows() const { return data_.rows; }
  // [n, columns] -> [n, rows]
  Tensor run(const Tensor& x) const;

 private:
  friend class TowerBinder;
  using Limits = std::optional<std::pair<float, float>>;

  Backend* ops_ = nullptr;
  WeightData data_;
  mutable std::unique_ptr<Matrix> matrix_;  // from its first use on
  Tensor bias_;
  Limits input_limits_;
  Limits output_limits_;
};

// An RMS norm, or a LayerNorm.
struct TowerNorm {
  Norm norm;
  bool centres = false;
  Tensor bias;

  Tensor run(Backend& ops, const Tensor& x) const;
};

// Waits for x, and appends it.
void append_values(Backend& ops, const Tensor& x, std::vector<float>& values);

class TowerBinder {
 public:
  // It keeps the facts in `towers` up to date.
  TowerBinder(const Checkpoint& checkpoint, const Checkpoint& model, Backend& backend, Towers& towers);

  Backend& ops() const { return backend_; }
  const Settings& settings() const { return settings_; }
  const Metadata& metadata() const { return checkpoint_.metadata; }
  const Checkpoint& model() const { return model_; }
  // Such as "gemma4v", or empty if there is no tower for this kind.
  std::string projector_type(MediaKind kind) const;
  [[noreturn]] void refuse_type(MediaKind kind) const;

  bool has(const std::string& name) const { return checkpoint_.find(name) != nullptr; }
  int rows_of(const std::string& name) const { return checkpoint_.tensor(name).rows; }
  // Whatever its shape.
  int64_t values_in(const std::string& name) const;
  void skip(const std::string& name) { bound_.insert(name); }
  void uses_cache(const CacheLayout& layout) { towers_.caches.push_back(layout); }

  // A tensor of any shape that has this many values.
  std::vector<float> values(const std::string& name, int64_t count);
  // -> [1, size]
  Tensor vector(const std::string& name, int size) { return backend_.write(values(name, size), size); }
  std::unique_ptr<Table> table(const std::string& name, int rows, int columns);

  // The following take a name without its ".weight", and the ".bias" beside it if there is one.
  Norm rms_norm(const std::string& name, int size, float epsilon) { return {vector(name + ".weight", size), epsilon}; }
  TowerNorm layer_norm(const std::string& name, int size, float epsilon);
  Linear linear(const std::string& name, int rows, int columns);
  // One of `parts` that lie below each other.
  Linear linear_part(const std::string& name, int rows, int columns, int part, int parts);
  // The last of a tower, which gives the model's rows.
  Linear projection(const std::string& name, int columns);
  // A convolution's kernel, by its whole name, with one row for each output.
  Linear kernel(const std::string& name, int rows, int columns);
  Linear linear_of(WeightData data);

  // Refuses what is left over.
  void finish() const;

 private:
  WeightData reshaped(const std::string& name, int64_t rows, int64_t columns);
  Linear::Limits limits(const std::string& name);

  const Checkpoint& checkpoint_;
  const Checkpoint& model_;
  Backend& backend_;
  Towers& towers_;
  Settings settings_;
  std::set<std::string, std::less<>> bound_;
};

}  // namespace weir
