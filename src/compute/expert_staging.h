#pragma once

namespace weir {

// Where experts are read on demand, this many matrices can be on their way from the file at once.
inline constexpr int kStagedMatrices = 144;

}  // namespace weir
