#include "compute/cpu/matrix_trial.h"

#include <chrono>
#include <limits>

#include "compute/cpu/memory.h"
#include "compute/panel_packing.h"
#include "compute/random_data.h"

namespace weir::cpu {
namespace {

constexpr int kTrialColumns = 512;
// Descending. The first fills no whole number of tiles.
constexpr int kTrialTokens[]{126, 64, 32, 16, 8};
constexpr int kTrialRounds = 3;
// A smaller gain may be noise.
constexpr double kLeastGain = 1.05;

// One panel of random weights, and some rows of x.
class TrialProduct {
 public:
  TrialProduct(const Kernels& set, WeightType type)
      : own_(set.products[static_cast<int>(type)]),
        panel_rows_(set.panel_rows),
        panel_(panel_rows_ * repacked_row_bytes(type, kTrialColumns)),
        inputs_(kTrialTokens[0] * own_.input_bytes(kTrialColumns)) {
    const WeightData data = random_weights(type, panel_rows_, kTrialColumns, 1);
    pack_wide_panel({type, data.matrices[0], data.rows, data.columns}, panel_rows_, panel_.data());
  }

  struct Verdict {
    bool agrees;
    bool is_faster;
  };

  Verdict compare(void (*candidate)(const PanelProduct&), const float* x, int tokens, const Stopwatch& stopwatch) {
    for (int token = 0; token < tokens; ++token)
      own_.prepare(x + static_cast<size_t>(token) * kTrialColumns, kTrialColumns, token, tokens, inputs_.data());
    std::vector<float> sums[2];
    double best[]{std::numeric_limits<double>::max(), std::numeric_limits<double>::max()};
    for (int turn = 0; turn < 2 * kTrialRounds; ++turn) {
      const int side = turn % 2;
      sums[side].resize(static_cast<size_t>(tokens) * panel_rows_);
      const PanelProduct product{.panel = panel_.data(),
                                 .columns = kTrialColumns,
                                 .inputs = inputs_.data(),
                                 .tokens = tokens,
                                 .sums = sums[side].data(),
                                 .factors = nullptr,
                                 .output = sums[side].data(),
                                 .output_stride = static_cast<size_t>(panel_rows_)};
      best[side] = std::min(best[side], stopwatch(side == 0 ? own_.multiply_wide : candidate, product));
    }
    return {sums[0] == sums[1], kLeastGain * best[1] < best[0]};
  }

 private:
  const ProductKernels& own_;
  int panel_rows_;
  HostBuffer panel_;
  HostBuffer inputs_;
};

double time_product(void (*multiply)(const PanelProduct&), const PanelProduct& product) {
  const auto start = std::chrono::steady_clock::now();
  multiply(product);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

ChosenKernels try_matrix_unit(const Kernels& set, const MatrixUnit& unit, const Stopwatch& stopwatch) {
  const std::vector<float> x = random_values(size_t{kTrialColumns} * kTrialTokens[0], 2);
  const std::string both = std::string(set.name) + " with " + unit.name;
  const std::string without = std::string(set.name) + " without " + unit.name;
  ChosenKernels chosen{set, without + ", which is slower"};
  for (int type = 0; type < kWeightTypeCount; ++type) {
    if (unit.multiply[type] == nullptr) continue;
    TrialProduct product(set, static_cast<WeightType>(type));
    for (const int tokens : kTrialTokens) {
      if (tokens < unit.least_tokens) break;
      const auto [agrees, is_faster] = product.compare(unit.multiply[type], x.data(), tokens, stopwatch);
      if (!agrees) return {set, without + ", which failed its check"};
      if (!is_faster) break;
      chosen.kernels.products[type].multiply_by_matrices = unit.multiply[type];
      chosen.kernels.products[type].matrix_tokens = tokens;
      chosen.description = both;
    }
  }
  return chosen;
}

const ChosenKernels& best_kernels() {
  static const ChosenKernels kBest = [] {
    const Kernels& set = *supported_kernels().front();
    const MatrixUnit* const unit = supported_matrix_unit();
    return unit != nullptr ? try_matrix_unit(set, *unit, time_product) : ChosenKernels{set, set.name};
  }();
  return kBest;
}

}  // namespace weir::cpu
