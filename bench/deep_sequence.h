#pragma once

#include "formats/checkpoint.h"
#include "models/model.h"
#include "state/state_pool.h"

namespace weir {

// A model some way into a context. The state is zeros: the cost of a step does not depend on its values.
class DeepSequence {
 public:
  DeepSequence(const Checkpoint& checkpoint, Backend& backend, CacheType type, int depth)
      : backend_(backend),
        model_(load_model(checkpoint, backend, {.cache = {.all = {type, type}}})),
        pool_(backend, model_->state_spec(), model_->state_spec().bytes_for({.context = depth + 1, .chunk = 1})),
        sequence_(pool_.rebuild(depth, {}, [&](size_t /*part*/, Buffer& buffer) { backend.clear(buffer); })) {}

  const ModelFacts& facts() const { return model_->facts(); }

  size_t state_bytes() const {
    size_t bytes = 0;
    for (const Buffer* buffer : sequence_.buffers()) bytes += buffer->bytes();
    return bytes;
  }

  // The step is never committed.
  void decode() {
    const int32_t token = 1;
    const Extension extension{&sequence_, {&token, 1}, 1};
    const Step step = pool_.reserve({&extension, 1});
    backend_.wait(model_->logits(model_->forward(step.batch())));
  }

 private:
  Backend& backend_;
  std::unique_ptr<Model> model_;
  StatePool pool_;
  Sequence sequence_;
};

}  // namespace weir
