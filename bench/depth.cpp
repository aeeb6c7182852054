// Decoding deep in a context with each cache type, as a ratio to f16 (docs/cache-types.md).
//
//   depth_bench MODEL DEPTH
//
// The state is zeros: the time of a step does not depend on its values.
#include <string>

#include "base/error.h"
#include "base/machine.h"
#include "compute/cpu/cpu_backend.h"
#include "formats/checkpoint.h"
#include "models/model.h"
#include "state/state_pool.h"
#include "timing.h"

namespace weir {
namespace {

class DeepSequence {
 public:
  DeepSequence(const Checkpoint& checkpoint, Backend& backend, CacheType type, int depth)
      : model_(load_model(checkpoint, backend, {.cache = {.all = {type, type}}})),
        pool_(backend, model_->state_spec(), model_->state_spec().bytes_for({.context = depth + 1, .chunk = 1})),
        sequence_(pool_.rebuild(depth, {}, [&](size_t /*part*/, Buffer& buffer) { backend.clear(buffer); })) {}

  // The step is never committed.
  void decode() {
    const int32_t token = 1;
    const Extension extension{&sequence_, {&token, 1}, 1};
    const Step step = pool_.reserve({&extension, 1});
    model_->logits(model_->forward(step.batch()));
  }

 private:
  std::unique_ptr<Model> model_;
  StatePool pool_;
  Sequence sequence_;
};

void bench_depth(const Checkpoint& checkpoint, int depth) {
  constexpr int kRounds = 41;
  const std::unique_ptr<Backend> backend = make_cpu_backend(usable_cores());
  DeepSequence reference(checkpoint, *backend, CacheType::f16, depth);
  for (int type = 1; type < kCacheTypeCount; ++type) {
    DeepSequence other(checkpoint, *backend, static_cast<CacheType>(type), depth);
    std::vector<double> rates;
    std::vector<double> ratios;
    for (int round = 0; round < kRounds; ++round) {
      const double seconds = timed([&] { reference.decode(); });
      rates.push_back(1 / timed([&] { other.decode(); }));
      ratios.push_back(rates.back() * seconds);
    }
    fmt::print("{:<8}{:6.1f} tokens/s, {:.3f} of f16's\n", kCacheFormats[type].name, median(rates), median(ratios));
  }
}

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    if (count != 3) throw weir::Error("usage: depth_bench MODEL DEPTH");
    weir::bench_depth(weir::read_checkpoint(arguments[1]), std::stoi(arguments[2]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
