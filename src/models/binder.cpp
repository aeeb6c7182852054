#include "models/binder.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "formats/adapters/adapters.h"

namespace weir {
namespace {

void check_conversion(const Checkpoint& checkpoint, WeightType type) {
  if (type != WeightType::q8_0 && type != WeightType::q4_0)
    throw LoadError("{}: {} takes q8_0 or q4_0, not {}", checkpoint.source(), option::kWeights, describe(type).name);
  for (const auto& [name, data] : checkpoint.tensors) {
    if (is_quantised(data.type)) {
      throw LoadError("{}: {} needs unquantised weights, and tensor {} is already {}", checkpoint.source(),
                      option::kWeights, name, describe(data.type).name);
    }
  }
}

}  // namespace

int layer_of(std::string_view name) {
  int layer = kOutputLayer;
  if (name.starts_with("blk.")) std::from_chars(name.data() + 4, name.data() + name.size(), layer);
  return layer;
}

std::string block_name(int layer) { return fmt::format("blk.{}.", layer); }

ExpertShape ExpertShape::read(const Settings& settings) {
  const int count = settings.count("expert_count", kMostExperts);
  if (count == 0) return {};
  return {count, settings.integer("expert_used_count", {1, count}), settings.integer("expert_feed_forward_length")};
}

Binder::Binder(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, int vocabulary)
    : checkpoint_(checkpoint),
      backend_(backend),
      options_(options),
      settings_(checkpoint),
      width_(settings_.integer("embedding_length")),
      vocabulary_(vocabulary),
      epsilon_(settings_.positive("attention.layer_norm_rms_epsilon")) {
  if (vocabulary_ < 1) refuse("token_embd.weight", "has no rows");
  if (options.weights) check_conversion(checkpoint, *options.weights);
}

void Binder::skip(std::string_view prefix) {
  const auto& tensors = checkpoint_.tensors;
  for (auto entry = tensors.lower_bound(prefix); entry != tensors.end() && entry->first.starts_with(prefix); ++entry)
    bound_.insert(entry->first);
}

void Binder::refuse(std::string_view name, std::string_view problem) const {
  throw LoadError("{}: tensor {} {}", checkpoint_.source(), name, problem);
}

std::vector<float> Binder::values(const std::string& name, int rows, int columns) {
  std::vector<float> values = take(name, rows, columns).to_floats();
  if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); }))
    refuse(name, "holds a value that is not finite");
  return values;
}

Tensor Binder::convolution(const std::string& name, int channels, int taps) {
  const std::vector<float> stored = values(name, channels, taps);
  std::vector<float> transposed(stored.size());
  for (size_t index = 0; index < stored.size(); ++index)
    transposed[index % taps * channels + index / taps] = stored[index];
  return constant(transposed, channels);
}

const WeightData& Binder::stored_table(const std::string& name, int columns) {
  const WeightData& data = checkpoint_.tensor(name);
  return take(name, data.rows, columns, static_cast<int>(data.matrices.size()));
}

std::unique_ptr<Table> Binder::table(const std::string& name, int columns) {
  const WeightData& data = take(name, vocabulary_, columns);
  widest_row_ = std::max<size_t>(widest_row_, columns);
  std::unique_ptr<Table> table = backend_.load_table(data);
  if (has(name + kUpdateUp)) {
    const int rank = checkpoint_.tensor(name + kUpdateUp).columns;
    table->update_down = backend_.load_table(take(name + kUpdateDown, vocabulary_, rank));
    const WeightData& up = take(name + kUpdateUp, columns, rank);
    table->update_up = load(name + kUpdateUp, up, up.type);
  }
  return table;
}

std::unique_ptr<Matrix> Binder::matrix(const std::string& name, int rows, int columns) {
  return matrix_rows(name, rows, columns, 0, rows);
}

std::unique_ptr<Matrix> Binder::matrix_rows(const std::string& name, int rows, int columns, int first, int count) {
  const WeightData& data = take(name, rows, columns);
  // A tied output does not share the embedding's update.
  return updated(load(name, data.slice_rows(first, count), type_for(data)),
                 name == "token_embd.weight" ? "output.weight" : name, rows, first);
}

std::unique_ptr<Matrix> Binder::reordered_matrix(const std::string& name, std::span<const int32_t> order, int columns) {
  WeightData data = take(name, static_cast<int>(order.size()), columns);
  const size_t stride = row_bytes(data.type, columns);
  const auto rows = std::make_shared<std::vector<std::byte>>(data.bytes());
  for (size_t row = 0; row < order.size(); ++row)
    std::memcpy(&(*rows)[row * stride], data.matrices.front() + order[row] * stride, stride);
  if (data.mapped) release_mapped_pages({data.matrices.front(), data.bytes()});
  data.matrices = {rows->data()};
  data.owner = rows;
  data.mapped = false;
  return load(name, data, type_for(data));
}

std::unique_ptr<Matrix> Binder::precise_matrix(const std::string& name, int rows, int columns) {
  const WeightData& data = take(name, rows, columns);
  binds_precise_ = !is_quantised(data.type);
  std::unique_ptr<Matrix> matrix = updated(load(name, data, data.type), name, rows);
  binds_precise_ = false;
  return matrix;
}

FeedForward Binder::feed_forward(const std::string& block, int hidden, Activation activation,
                                 const std::string& suffix) {
  return {.gate = matrix(block + "ffn_gate" + suffix + ".weight", hidden, width_),
          .up = matrix(block + "ffn_up" + suffix + ".weight", hidden, width_),
          .down = matrix(block + "ffn_down" + suffix + ".weight", width_, hidden),
          .activation = activation};
}

FeedForward Binder::experts(const std::string& block, const ExpertShape& shape, Activation activation) {
  const std::string fused = block + "ffn_gate_up_exps.weight";
  const auto stack = [&](const std::string& name, int rows, int columns, std::optional<int> half = {}) {
    const WeightData data = half && has(fused)
                                ? take(fused, 2 * rows, columns, shape.count).slice_rows(*half * rows, rows)
                                : take(name, rows, columns, shape.count);
    return updated(load(name, data, type_for(data), shape.used, data.mapped), name, rows, 0, shape.used);
  };
  return {.gate = stack(block + "ffn_gate_exps.weight", shape.hidden, width_, 0),
          .up = stack(block + "ffn_up_exps.weight", shape.hidden, width_, 1),
          .down = stack(block + "ffn_down_exps.weight", width_, shape.hidden),
          .activation = activation};
}

ModelFacts Binder::finish() const {
  for (const auto& [name, data] : checkpoint_.tensors)
    if (!bound_.contains(name)) refuse(name, "is no part of the model that the configuration describes");
  ModelFacts facts = facts_;
  facts.vocabulary = vocabulary_;
  facts.widest_row_bytes = widest_row_ * sizeof(float);
  return facts;
}

const WeightData& Binder::take(const std::string& name, int rows, int columns, int count) {
  bound_.insert(name);
  return checkpoint_.tensor(name, rows, columns, count);
}

WeightType Binder::type_for(const WeightData& data) const {
  const WeightType wanted = options_.weights.value_or(data.type);
  return data.columns % describe(wanted).block_values == 0 ? wanted : data.type;
}

std::unique_ptr<Matrix> Binder::updated(std::unique_ptr<Matrix> matrix, const std::string& name, int rows, int first,
                                        int used) {
  if (!has(name + kUpdateDown)) return matrix;
  const int rank = rows_of(name + kUpdateDown);
  const WeightData& down = take(name + kUpdateDown, rank, matrix->columns, matrix->count);
  const WeightData& up = take(name + kUpdateUp, rows, rank, matrix->count);
  // Under the matrix's own name, they are placed where it is.
  matrix->update_down = load(name, down, down.type, used);
  matrix->update_up = load(name, up.slice_rows(first, matrix->rows), up.type, used);
  return matrix;
}

std::unique_ptr<Matrix> Binder::load(const std::string& name, const WeightData& data, WeightType type, int used,
                                     bool can_stream) {
  MatrixFacts& matrix = facts_.matrices.emplace_back(MatrixFacts{layer_of(name), name.ends_with("_exps.weight"), type});
  matrix.is_precise = binds_precise_;
  const bool on_host = options_.placement.is_on_host(matrix);
  const bool compact = on_host ? options_.compact_on_host : options_.compact;
  const size_t matrix_bytes = data.rows * repacked_row_bytes(type, data.columns, compact);
  matrix.bytes = data.matrices.size() * matrix_bytes;
  if (can_stream) matrix.streamed_bytes = data.rows * row_bytes(data.type, data.columns);
  facts_.weight_bytes += matrix.bytes;
  facts_.bytes_per_decoded_token += used * matrix_bytes;
  if (all_rows_) facts_.multiply_adds_per_prompt_token += int64_t{used} * data.rows * data.columns;
  // Logits are made outside forward(), a few rows at a time.
  const int outputs = name == "output.weight" || name == "token_embd.weight" ? 0 : data.rows;
  widest_row_ = std::max(widest_row_, static_cast<size_t>(used) * std::max(outputs, data.columns));
  try {
    return backend_.load_matrix(data,
                                {type, options_.repack, on_host, compact, can_stream ? options_.resident_experts : 1,
                                 options_.placement.device_of(matrix.layer)});
  } catch (const Error& error) {
    refuse(name, fmt::format("cannot be loaded: {}", error.what()));
  }
}

}  // namespace weir
