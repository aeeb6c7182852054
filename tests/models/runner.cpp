#include "models/runner.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compute/cpu/cpu_backend.h"

namespace weir {

Runner::Runner(const Checkpoint& checkpoint, const ModelOptions& options, int threads)
    : Runner(checkpoint, options, make_cpu_backend(threads)) {}

Runner::Runner(const Checkpoint& checkpoint, const ModelOptions& options, std::shared_ptr<Backend> given)
    : backend(std::move(given)),
      model(load_model(checkpoint, *backend, options)),
      pool(*backend, model->state_spec(), size_t{1} << 30) {}

Rows Runner::logits(const Batch& batch) const {
  const Tensor logits = model->logits(model->forward(batch));
  Rows rows(logits.rows, std::vector<float>(logits.columns));
  backend->wait(logits);
  for (int row = 0; row < logits.rows; ++row) backend->read(logits.slice_rows(row, 1), rows[row]);
  return rows;
}

Rows Runner::step(const std::vector<Extension>& extensions) {
  Step step = pool.reserve(extensions);
  Rows rows = logits(step.batch());
  step.commit();
  return rows;
}

Rows Runner::append(Sequence& sequence, std::span<const int32_t> tokens, size_t chunk) {
  Rows rows;
  for (size_t done = 0; done < tokens.size(); done += chunk) {
    const auto piece = tokens.subspan(done, std::min(chunk, tokens.size() - done));
    for (auto& row : step({{&sequence, piece, static_cast<int>(piece.size())}})) rows.push_back(std::move(row));
  }
  return rows;
}

Rows Runner::score(std::span<const int32_t> tokens, size_t chunk) {
  Sequence sequence;
  return append(sequence, tokens, chunk);
}

Rows rows_at(const Rows& rows, const std::vector<int>& indices) {
  Rows chosen;
  chosen.reserve(indices.size());
  for (const int index : indices) chosen.push_back(rows.at(index));
  return chosen;
}

::testing::AssertionResult identical(const Rows& found, const Rows& expected) {
  if (found.size() != expected.size())
    return ::testing::AssertionFailure() << found.size() << " rows, expected " << expected.size();
  for (size_t row = 0; row < found.size(); ++row) {
    const size_t size = expected[row].size();
    if (found[row].size() != size || !std::isfinite(found[row][0]) ||
        std::memcmp(found[row].data(), expected[row].data(), size * sizeof(float)) != 0)
      return ::testing::AssertionFailure() << "row " << row << " differs";
  }
  return ::testing::AssertionSuccess();
}

Deviation deviation(const Rows& logits, const Rows& log_probabilities) {
  Deviation result;
  for (size_t row = 0; row < log_probabilities.size(); ++row) {
    double sum = 0;
    for (const double logit : logits.at(row)) sum += std::exp(logit);
    const std::vector<float>& expected = log_probabilities[row];
    for (size_t token = 0; token < expected.size(); ++token) {
      const double error = std::abs(logits[row].at(token) - std::log(sum) - expected[token]);
      result.largest = std::isnan(error) ? INFINITY : std::max(result.largest, error);
      result.mean += error / static_cast<double>(expected.size() * log_probabilities.size());
    }
  }
  return result;
}

void expect_greedy_agrees(Runner& runner, const Golden& expected) {
  Sequence sequence;
  std::vector<int32_t> next = expected.greedy_prompt;
  std::vector<int32_t> tokens;
  Rows rows;
  while (tokens.size() < expected.greedy_tokens.size()) {
    const std::vector<float> row = runner.step({{&sequence, next, 1}}).at(0);
    tokens.push_back(static_cast<int32_t>(std::max_element(row.begin(), row.end()) - row.begin()));
    rows.push_back(row);
    next = {tokens.back()};
  }
  EXPECT_EQ(tokens, expected.greedy_tokens);
  EXPECT_LT(deviation(rows, expected.greedy_log_probabilities).largest, kFloatTolerance);
}

}  // namespace weir
