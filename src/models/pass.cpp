#include "models/pass.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weir {

Pass::Pass(Backend& backend, const StateSpec& spec, const Batch& batch, const Table& embedding, float embedding_scale)
    : ops(backend),
      embedding_(embedding),
      embedding_scale_(embedding_scale),
      spec_(spec),
      batch_(batch),
      tokens_(batch.tokens),
      places_(batch.places) {
  batch.check_rows();
  for (const auto& [row, media] : batch.media) tokens_.at(row) = 0;
  x = embed(embedding_scale);
}

std::vector<RowPlace> Pass::causal_places() const {
  std::vector<RowPlace> places = places_;
  for (RowPlace& place : places) place.last_seen = std::min(place.last_seen, place.slot);
  return places;
}

const MediaRow* Pass::media_of(int row) const {
  const auto found = batch_.media.find(has_unwanted_rows() ? row : batch_.wanted[row]);
  return found == batch_.media.end() ? nullptr : &found->second;
}

Tensor Pass::embed(float scale) const {
  Tensor text = ops.embed_updated(embedding_, tokens_, scale);
  std::vector<float> values;
  std::vector<int> order(text.rows);  // of the text's rows, and then the media's
  for (int row = 0; row < text.rows; ++row) {
    const MediaRow* const media = media_of(row);
    order[row] = media == nullptr ? row : text.rows + static_cast<int>(values.size() / text.columns);
    if (media == nullptr) continue;
    if (std::ssize(media->values) != text.columns)
      throw Error("a row of media has {} values, and the model's have {}", media->values.size(), text.columns);
    for (const float value : media->values) values.push_back(value * (scale / embedding_scale_));
  }
  if (values.empty()) return text;
  return ops.select_rows(ops.join_rows(std::vector{text, ops.write(values, text.columns)}), order);
}

Tensor Pass::keep_wanted_rows(const Tensor& rows) {
  if (!has_unwanted_rows()) return rows;
  const std::vector<int32_t> tokens = std::exchange(tokens_, {});
  places_.clear();
  for (const int row : batch_.wanted) {
    tokens_.push_back(tokens[row]);
    places_.push_back(batch_.places[row]);
  }
  x = ops.select_rows(x, batch_.wanted);
  for (Rotation& rotation : rotations_) rotation.table = ops.select_rows(rotation.table, batch_.wanted);
  return ops.select_rows(rows, batch_.wanted);
}

Tensor Pass::rotation(const Tensor& frequencies, float magnitude) {
  for (const Rotation& known : rotations_)
    if (known.frequencies.buffer == frequencies.buffer && known.frequencies.offset == frequencies.offset)
      return known.table;
  const bool has_grid = std::any_of(batch_.media.begin(), batch_.media.end(),
                                    [](const auto& row) { return row.second.down + row.second.across > 0; });
  rotations_.push_back({frequencies, has_grid ? rotation_in_grids(frequencies) : ops.rotation(frequencies, places_)});
  if (magnitude != 1) ops.scale(rotations_.back().table, magnitude);
  return rotations_.back().table;
}

// The pairs turn by time, row and column in turn. For text all three are equal, and so are the bits.
Tensor Pass::rotation_in_grids(const Tensor& frequencies) const {
  const int rows = static_cast<int>(places_.size());
  const int pairs = frequencies.columns;
  Tensor sum;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<RowPlace> places = places_;
    for (int row = 0; row < rows && axis > 0; ++row)
      if (const MediaRow* media = media_of(row)) places[row].position += axis == 1 ? media->down : media->across;
    std::vector<float> own(2 * size_t{1} * pairs);
    for (int pair = axis; pair < pairs; pair += 3) own[pair] = own[pairs + pair] = 1;
    const Tensor table = ops.rotation(frequencies, places);
    ops.gate(table, ops.write(own, 2 * pairs).repeated(rows), Activation::identity);
    if (sum) ops.add(table, sum);
    sum = table;
  }
  return sum;
}

}  // namespace weir
