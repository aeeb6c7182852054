// Hands a checkpoint's tensors to a back end, checking each shape as it is bound. Every failure is a LoadError that
// names the file and the tensor. A tensor that nothing binds is refused too: ignoring it would change the model.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "compute/backend.h"
#include "formats/checkpoint.h"
#include "models/model.h"
#include "models/settings.h"

namespace weir {

// Experts as a layer's configuration gives them.
struct ExpertShape {
  int count = 0;
  int used = 0;
  int hidden = 0;

  // All zero for a dense model.
  static ExpertShape read(const Settings& settings);
};

class Binder {
 public:
  Binder(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, int vocabulary);

  const Settings& settings() const { return settings_; }
  std::string architecture() const { return checkpoint_.architecture(); }
  bool has_draft_head() const { return options_.draft_head != nullptr; }
  bool flag(std::string_view key) const { return checkpoint_.metadata.get<bool>(key, false); }
  int width() const { return width_; }
  int vocabulary() const { return vocabulary_; }
  float epsilon() const { return epsilon_; }
  const CacheChoice& cache_choice() const { return options_.cache; }

  bool has(const std::string& name) const { return checkpoint_.find(name) != nullptr; }
  int rows_of(const std::string& name) const { return checkpoint_.tensor(name).rows; }
  // Lets the tensors whose names start like this go unbound.
  void skip(std::string_view prefix);
  [[noreturn]] void refuse(std::string_view name, std::string_view problem) const;

  std::vector<float> values(const std::string& name, int rows, int columns);
  // -> [values.size() / columns, columns]
  Tensor constant(std::span<const float> values, int columns) { return backend_.write(values, columns); }
  // -> [1, size]
  Tensor vector(const std::string& name, int size) { return constant(values(name, 1, size), size); }
  Norm norm(const std::string& name, int size) { return {vector(name, size), epsilon_}; }
  Norm norm(const std::string& name) { return norm(name, width_); }

  // [channels, taps] -> [taps, channels]
  Tensor convolution(const std::string& name, int channels, int taps);
  // For a table that its user reads from the file, of any number of rows and parts.
  const WeightData& stored_table(const std::string& name, int columns);
  // [vocabulary, columns]
  std::unique_ptr<Table> table(const std::string& name, int columns);
  std::unique_ptr<Matrix> matrix(const std::string& name, int rows, int columns);
  // `count` rows of a matrix of [rows, columns].
  std::unique_ptr<Matrix> matrix_rows(const std::string& name, int rows, int columns, int first, int count);
  // Its row i is the stored row order[i]. `order` lists every row.
  std::unique_ptr<Matrix> reordered_matrix(const std::string& name, std::span<const int32_t> order, int columns);
  // Never quantised at load: it is small, and its errors would be large.
  std::unique_ptr<Matrix> precise_matrix(const std::string& name, int rows, int columns);

  // `block` + "ffn_gate" + `suffix` + ".weight", and so on.
  FeedForward feed_forward(const std::string& block, int hidden, Activation activation, const std::string& suffix = "");
  // Gate and up may be fused or separate.
  FeedForward experts(const std::string& block, const ExpertShape& shape, Activation activation);

  // What is bound from here on runs for wanted rows only, and adds nothing to the cost of a prompt token.
  void begin_wanted_rows() { all_rows_ = false; }

  // Refuses what is left over, and returns the facts that follow from the weights.
  ModelFacts finish() const;

 private:
  const WeightData& take(const std::string& name, int rows, int columns, int count = 1);
  WeightType type_for(const WeightData& data) const;
  std::unique_ptr<Matrix> load(const std::string& name, const WeightData& data, WeightType type, int used = 1,
                               bool can_stream = false);
  // Gives the matrix what adapters add to it. It is the rows from `first` on of a tensor with this name and `rows`.
  std::unique_ptr<Matrix> updated(std::unique_ptr<Matrix> matrix, const std::string& name, int rows, int first = 0,
                                  int used = 1);

  const Checkpoint& checkpoint_;
  Backend& backend_;
  ModelOptions options_;
  Settings settings_;
  int width_;
  int vocabulary_;
  float epsilon_;

  std::set<std::string, std::less<>> bound_;
  bool all_rows_ = true;
  bool binds_precise_ = false;
  size_t widest_row_ = 0;  // in values
  ModelFacts facts_;
};

// "blk.3."
std::string block_name(int layer);
// Of a block's or a tensor's name, or kOutputLayer.
int layer_of(std::string_view name);

}  // namespace weir
