#include "engine/loading/rehearsal.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/towers/tower_binder.h"
#include "state/state_pool.h"

namespace weir {
namespace {

constexpr int kRehearsedTokens = 4;

}  // namespace

ModelRehearsal::ModelRehearsal(GpuBackend& backend, const Model& model, int chunk)
    : backend_(backend), model_(model), chunk_(chunk), expected_(run({kRehearsedTokens, 1, {.is_plain = true}})) {}

std::vector<float> ModelRehearsal::run(const Route& route) {
  const StateSpec& spec = model_.state_spec();
  StatePool pool(backend_, spec, spec.bytes_for({.context = kRehearsedTokens, .chunk = kRehearsedTokens}));
  std::vector<int32_t> tokens(kRehearsedTokens);
  for (int index = 0; index < kRehearsedTokens; ++index) tokens[index] = model_.facts().vocabulary / (index + 2);
  std::vector<float> values;
  backend_.rehearse(route.pipelines);
  Sequence sequence;
  for (int first = 0; first < kRehearsedTokens; first += route.step_rows) {
    const Extension extension{&sequence, std::span(tokens).subspan(first, route.step_rows), route.wanted};
    Step step = pool.reserve({&extension, 1});
    const Tensor hidden = model_.forward(step.batch());
    values.clear();
    for (const Tensor& rows : {model_.logits(hidden), hidden})
      append_values(backend_, rows.slice_rows(route.wanted - 1, 1), values);
    step.commit();
  }
  backend_.rehearse({});
  return values;
}

bool ModelRehearsal::agrees(const Route& route) {
  return std::ranges::equal(run(route), expected_, [](float found, float expected) {
    return found == expected || (std::isnan(found) && std::isnan(expected));
  });
}

// No choice of a shader holds for fewer than a fourfold range of rows.
std::vector<int> ModelRehearsal::row_factors() const {
  std::vector<int> factors{1};
  while (factors.back() * kRehearsedTokens < chunk_) factors.push_back(4 * factors.back());
  return factors;
}

void ModelRehearsal::check_routes() {
  const auto check = [&](const Route& route) {
    if (agrees(route)) return;
    const int rows = route.step_rows * route.pipelines.row_factor;
    throw Error("it fails the self-test of the model: the pipelines for steps of {} row{} give other logits", rows,
                rows == 1 ? "" : "s");
  };
  check({1, 1});
  for (const int factor : row_factors())
    for (const int wanted : {1, kRehearsedTokens}) check({kRehearsedTokens, wanted, {.row_factor = factor}});
}

bool ModelRehearsal::streams_exactly() {
  backend_.stream_from(0);
  const bool is_exact = std::ranges::all_of(row_factors(), [&](int factor) {
    return agrees({kRehearsedTokens, kRehearsedTokens, {.row_factor = factor}});
  });
  backend_.stream_from(std::nullopt);
  return is_exact;
}

}  // namespace weir
