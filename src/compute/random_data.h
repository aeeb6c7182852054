// Seeded inputs for the self-test and for the tests.
#pragma once

#include <vector>

#include "compute/weights.h"

namespace weir {

// Standard normal, times `deviation`.
std::vector<float> random_values(size_t count, unsigned seed, float deviation = 1);

// Random bytes of any type, with finite scales. The values have magnitudes of at most a few units.
WeightData random_weights(WeightType type, int rows, int columns, unsigned seed, int count = 1);

// Inputs that 8 bits hold exactly, in blocks of 32 or of 256, with another step in every 256 values.
std::vector<float> exact_inputs(int rows, int columns);

}  // namespace weir
