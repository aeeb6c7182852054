// Resizes as Pillow does, to the bit: antialiased, along one axis and then the other, with bytes in between. It takes
// rows as a decoder gives them and keeps only a few, so a large photo never has to be whole in memory.
#pragma once

#include <vector>

#include "media/media.h"

namespace weir {

enum class Filter { bicubic, lanczos };

class Resizer {
 public:
  // Pillow resizes the rows first. For a picture that is stored on its side, those are the stored columns.
  Resizer(ImageSize from, ImageSize to, Filter filter, bool columns_first = false);

  void add_row(const uint8_t* row);
  // After the last row.
  Image take() { return std::move(result_); }

 private:
  // What one output is made of.
  struct Window {
    int first;
    std::vector<int32_t> weights;
  };

  static std::vector<Window> make_windows(int from, int to, Filter filter);
  void resize_row(const uint8_t* row, uint8_t* output) const;
  uint8_t* recent_row(size_t index) { return &recent_[index % recent_count_ * sums_.size()]; }

  bool columns_first_;
  std::vector<Window> across_;
  std::vector<Window> down_;
  size_t recent_count_ = 0;
  std::vector<uint8_t> recent_;  // a ring of rows
  std::vector<int32_t> sums_;    // one for each byte of such a row
  std::vector<uint8_t> mixed_;   // likewise
  int rows_in_ = 0;
  int rows_out_ = 0;
  Image result_;
};

Image resize(const Image& image, ImageSize to, Filter filter);

}  // namespace weir
