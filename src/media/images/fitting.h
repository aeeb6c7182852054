// The size that each family gives a picture, as its processor in transformers does. A cell is the square of pixels that
// becomes one token.
#pragma once

#include <vector>

#include "media/media.h"

namespace weir {

// In tokens.
struct ImageBudget {
  int least = 1;
  int most = 1;
};

// Gemma's: as many cells as the budget allows, even if that enlarges the picture. No side has more than `longest`.
ImageSize fill_budget(ImageSize size, int cell, int budget, int longest);

// Qwen's: the nearest whole cells, scaled into the budget. Throws RequestError for a picture that is too narrow.
ImageSize round_to_cells(ImageSize size, int cell, ImageBudget budget);

// SmolVLM's: the longer side gets this length, and the other an even one.
ImageSize scale_to_edge(ImageSize size, int edge);
// Then it is stretched to whole tiles.
ImageSize round_to_tiles(ImageSize size, int tile);
// The tiles row by row, and last the whole picture as one. A picture of one tile gives only that.
std::vector<Image> cut_tiles(const Image& image, int tile);

}  // namespace weir
