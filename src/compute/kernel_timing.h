// How fast a back end runs its main kernels. Each takes about a tenth of a second, on random data of a model's size.
#pragma once

#include "compute/backend.h"

namespace weir {

struct KernelRates {
  double bytes_per_second = 0;  // of weights or state
  double multiply_adds_per_second = 0;
};

// By up to 300 MB of matrices in turn, so that no cache holds them.
KernelRates time_product(Backend& backend, const MatrixOptions& options, int tokens);
// The last rows of a sequence of 4,096, in f16.
KernelRates time_attention(Backend& backend, int tokens);
KernelRates time_delta_net(Backend& backend, int tokens);

}  // namespace weir
