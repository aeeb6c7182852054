#include "engine/embedder.h"

#include <algorithm>
#include <cmath>

#include "base/cancellation.h"
#include "base/log.h"
#include "engine/loading/memory_plan.h"

namespace weir {
namespace {

// A step holds whole passages up to this many rows, whose activations then stay in the processor's caches.
constexpr int kPassageStepRows = 512;
// Memory is set aside for the longest passage.
constexpr int kUsualLongestPassage = 8192;

}  // namespace

Embedder::Embedder(Machine& machine, Checkpoint checkpoint, const EngineOptions& options)
    : checkpoint_(std::move(checkpoint)),
      tokenizer_(load_passage_tokenizer(checkpoint_)),
      files_(checkpoint_, nullptr),
      backend_(machine.open_cpu()),
      device_(backend_->description()) {
  for (const std::string& key : checkpoint_.metadata.members("tokenizer.ggml"))
    checkpoint_.metadata.erase("tokenizer.ggml." + key);
  const ModelFacts model = encoder_.emplace(checkpoint_, *backend_, ModelOptions{options.weights, false}).facts().model;
  context_ = std::min(model.trained_context, options.context > 0 ? std::max(8, options.context) : kUsualLongestPassage);
  const MemoryNeeds needs = memory_needs(checkpoint_, model, {.chunk = std::max(context_, kPassageStepRows)}, 0);
  const size_t bytes = needs.weight_bytes + needs.working_bytes;
  while (bytes > usable_bytes(machine.free_memory())) {
    if (bytes <= usable_bytes(machine.free_memory(Company::absent)) && options.make_room && options.make_room())
      continue;
    throw LoadError("{}: it needs {} of memory, but only {} can be used; lower {}", checkpoint_.source(),
                    format_memory(bytes), format_memory(usable_bytes(machine.free_memory())), option::kContext);
  }
  memory_ = machine.set_aside(bytes);
  encoder_.emplace(checkpoint_, *backend_, ModelOptions{options.weights});
  files_.check_loaded();
  logger().info("loaded {} ({}) on {}", checkpoint_.source(), checkpoint_.architecture(), device_);
  logger().info("it {} for texts of up to {} tokens",
                facts().is_reranker ? "gives scores" : fmt::format("gives {} values", facts().dimensions), context_);
}

std::vector<float> Embedder::run(std::span<const Passage> passages) const {
  std::vector<float> results;
  while (!passages.empty()) {
    throw_if_cancelled();
    PassageRows rows;
    do {
      const Passage& passage = passages.front();
      for (size_t index = 0; index < passage.tokens.size(); ++index) {
        const Token token = passage.tokens[index];
        if (token < 0 || token >= facts().model.vocabulary)
          throw RequestError("there is no token {} among {}", token, facts().model.vocabulary);
        rows.tokens.push_back(token);
        rows.types.push_back(index < passage.first_type_count ? 0 : 1);
      }
      rows.lengths.push_back(static_cast<int>(passage.tokens.size()));
      passages = passages.subspan(1);
    } while (!passages.empty() && rows.tokens.size() + passages.front().tokens.size() <= kPassageStepRows);
    std::ranges::copy(run_step(rows), std::back_inserter(results));
  }
  files_.check();
  if (!std::ranges::all_of(results, [](float value) { return std::isfinite(value); }))
    throw Error("the model gave a value that is not finite");
  return results;
}

// A mutex alone would let a long request keep the turn.
std::vector<float> Embedder::run_step(const PassageRows& rows) const {
  std::unique_lock lock(mutex_);
  turned_.wait(lock, [this, ticket = tickets_++] { return turn_ == ticket; });
  lock.unlock();
  const std::shared_ptr<void> passes_on(nullptr, [&](void*) {
    const std::lock_guard again(mutex_);
    ++turn_;
    turned_.notify_all();
  });
  return encoder_->run(rows);
}

}  // namespace weir
