#include "models/towers/tower_binder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "base/utf8.h"

namespace weir {

Tensor Linear::run(const Tensor& x) const {
  if (!matrix_) matrix_ = ops_->load_matrix(data_, {data_.type});
  const auto limited = [&](const Tensor& values, const Limits& limits) {
    return limits ? ops_->clamp(values, limits->first, limits->second) : values;
  };
  const Tensor product = ops_->multiply(limited(x, input_limits_), *matrix_);
  if (bias_) ops_->add(product, bias_.repeated(x.rows));
  return limited(product, output_limits_);
}

Tensor TowerNorm::run(Backend& ops, const Tensor& x) const {
  Tensor normed = ops.norm(centres ? ops.centre(x) : x, norm);
  if (bias) ops.add(normed, bias.repeated(x.rows));
  return normed;
}

void append_values(Backend& ops, const Tensor& x, std::vector<float>& values) {
  const size_t count = static_cast<size_t>(x.rows) * x.columns;
  values.resize(values.size() + count);
  ops.read(x, std::span(values).last(count));
}

TowerBinder::TowerBinder(const Checkpoint& checkpoint, const Checkpoint& model, Backend& backend, Towers& towers)
    : checkpoint_(checkpoint), model_(model), backend_(backend), towers_(towers), settings_(checkpoint) {}

std::string TowerBinder::projector_type(MediaKind kind) const {
  const char* const own = kind == MediaKind::image ? "vision.projector_type" : "audio.projector_type";
  if (settings_.has(own)) return settings_.text(own);
  const bool has_encoder =
      metadata().get(kind == MediaKind::image ? "clip.has_vision_encoder" : "clip.has_audio_encoder", false);
  return has_encoder ? settings_.text("projector_type") : "";
}

void TowerBinder::refuse_type(MediaKind kind) const {
  throw LoadError("{}: its {} tower is of type {}, which does not fit a {} model", checkpoint_.source(), name_of(kind),
                  quote(projector_type(kind)), model_.architecture());
}

int64_t TowerBinder::values_in(const std::string& name) const {
  const WeightData& data = checkpoint_.tensor(name);
  return std::ssize(data.matrices) * data.rows * data.columns;
}

WeightData TowerBinder::reshaped(const std::string& name, int64_t rows, int64_t columns) {
  bound_.insert(name);
  WeightData data = checkpoint_.tensor(name);
  if (values_in(name) != rows * columns || !std::in_range<int>(columns) || data.scales.size() > 1 ||
      (is_quantised(data.type) && columns % data.columns != 0)) {
    throw LoadError("{}: tensor {} has {} values, expected [{}, {}]", checkpoint_.source(), name, values_in(name), rows,
                    columns);
  }
  data.rows = static_cast<int>(rows);
  data.columns = static_cast<int>(columns);
  data.matrices.resize(1);
  return data;
}

std::vector<float> TowerBinder::values(const std::string& name, int64_t count) {
  std::vector<float> values = reshaped(name, 1, count).to_floats();
  if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); }))
    throw LoadError("{}: tensor {} holds a value that is not finite", checkpoint_.source(), name);
  return values;
}

std::unique_ptr<Table> TowerBinder::table(const std::string& name, int rows, int columns) {
  return backend_.load_table(reshaped(name, rows, columns));
}

TowerNorm TowerBinder::layer_norm(const std::string& name, int size, float epsilon) {
  TowerNorm norm{rms_norm(name, size, epsilon), true};
  if (has(name + ".bias")) norm.bias = vector(name + ".bias", size);
  return norm;
}

// They may be infinite.
Linear::Limits TowerBinder::limits(const std::string& name) {
  if (!has(name + "_min") && !has(name + "_max")) return std::nullopt;
  const float least = reshaped(name + "_min", 1, 1).to_floats().front();
  const float most = reshaped(name + "_max", 1, 1).to_floats().front();
  if (!(least <= most)) throw LoadError("{}: tensor {}_min is {}, above {}", checkpoint_.source(), name, least, most);
  return std::pair(least, most);
}

Linear TowerBinder::linear_of(WeightData data) {
  towers_.weight_bytes += data.rows * repacked_row_bytes(data.type, data.columns);
  towers_.weight_types.insert(data.type);
  Linear linear;
  linear.ops_ = &backend_;
  linear.data_ = std::move(data);
  return linear;
}

Linear TowerBinder::linear_part(const std::string& name, int rows, int columns, int part, int parts) {
  bound_.insert(name + ".weight");
  Linear linear = linear_of(checkpoint_.tensor(name + ".weight", parts * rows, columns).slice_rows(part * rows, rows));
  if (has(name + ".bias")) linear.bias_ = vector(name + ".bias", parts * rows).slice_columns(part * rows, rows);
  linear.input_limits_ = limits(name + ".input");
  linear.output_limits_ = limits(name + ".output");
  return linear;
}

Linear TowerBinder::linear(const std::string& name, int rows, int columns) {
  return linear_part(name, rows, columns, 0, 1);
}

Linear TowerBinder::projection(const std::string& name, int columns) {
  const int width = Settings(model_).integer("embedding_length");
  if (const int rows = rows_of(name + ".weight"); rows != width) {
    throw LoadError("{}: it is for a model of width {}, and this one has {}", checkpoint_.source(), rows, width);
  }
  return linear(name, width, columns);
}

Linear TowerBinder::kernel(const std::string& name, int rows, int columns) {
  return linear_of(reshaped(name, rows, columns));
}

void TowerBinder::finish() const {
  for (const auto& [name, data] : checkpoint_.tensors) {
    if (!bound_.contains(name))
      throw LoadError("{}: tensor {} is no part of the towers that it describes", checkpoint_.source(), name);
    // Reading a vector also maps the pages around it.
    if (data.mapped) release_mapped_pages({data.matrices.front(), data.bytes()});
  }
}

}  // namespace weir
