// One forward pass. It starts with every row of a batch. Once the last state is written, the rows whose output nobody
// wants have nothing left to give, and the layer that wrote it calls keep_wanted_rows().
#pragma once

#include <cstdint>
#include <vector>

#include "compute/backend.h"
#include "state/batch.h"

namespace weir {

class Pass {
 public:
  Pass(Backend& backend, const StateSpec& spec, const Batch& batch, const Table& embedding, float embedding_scale);

  Backend& ops;
  // The residual stream, or several side by side: [rows, streams * width].
  Tensor x;
  // In a draft head's guess, which has no histories: the slots from the sequence's end to each row.
  int guessed_slots = 0;

  // Of the rows that are left. A row of media has token 0, which is Gemma's padding.
  std::span<const int32_t> tokens() const { return tokens_; }
  std::span<const RowPlace> places() const { return places_; }
  // The same, where no row sees a later one.
  std::vector<RowPlace> causal_places() const;
  // They are embedded again, with another scale than the model's.
  Tensor embed(float scale) const;
  bool has_unwanted_rows() const { return places_.size() != batch_.wanted.size(); }

  // Drops the other rows from the pass, and returns what is left of `rows`, which has a row for each of them.
  Tensor keep_wanted_rows(const Tensor& rows);
  // For a tensor that may have been made before that.
  Tensor rows_left(const Tensor& rows) const {
    return rows.rows == x.rows ? rows : ops.select_rows(rows, batch_.wanted);
  }

  // Computed once for all layers that share the frequencies.
  Tensor rotation(const Tensor& frequencies, float magnitude);

  CacheView cache(const CacheSlot& slot) const { return batch_.cache(spec_, slot); }
  std::vector<RecurrentRun> recurrent(const RecurrentSlot& slot) const { return batch_.recurrent(spec_, slot); }
  std::span<DraftedRun> drafted() const { return batch_.drafted; }
  const Batch& batch() const { return batch_; }

 private:
  struct Rotation {
    Tensor frequencies;
    Tensor table;
  };

  // Of a row that is left; null for text.
  const MediaRow* media_of(int row) const;
  Tensor rotation_in_grids(const Tensor& frequencies) const;

  const Table& embedding_;
  const float embedding_scale_;
  const StateSpec& spec_;
  const Batch& batch_;
  std::vector<int32_t> tokens_;
  std::vector<RowPlace> places_;
  std::vector<Rotation> rotations_;
};

}  // namespace weir
