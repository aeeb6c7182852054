// What a request does with the logits of its rows. A job has its consumers in order, and each takes rows until it ends.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "engine/request.h"
#include "engine/sampling/background_mask.h"
#include "engine/sampling/logits.h"

namespace weir {

class Consumer {
 public:
  virtual ~Consumer() = default;

  // When its job is first admitted, even if other consumers come before it.
  virtual void start() {}
  // It wants every row from this one on.
  virtual int next_row() const = 0;
  // Whether it can take that row by then.
  virtual bool await(std::chrono::microseconds /*patience*/) const { return true; }
  // Whether a row's candidates may do in its place, and whether these do. The second changes them.
  virtual bool takes_candidates() const { return false; }
  virtual bool is_settled_by(Logits& /*candidates*/) const { return false; }

  // Works on that row's indexed logits, beside the consumers of other jobs. Returns any token that the sequence gains.
  virtual std::optional<Token> digest(Logits& logits) = 0;
  // On the scheduler's thread: tells the listener of what it has digested, if anything. Returns why it has ended.
  virtual std::optional<FinishReason> report(const Listener& listener) = 0;
};

// Each takes what it needs out of the request, which is valid, and is null if that does not ask for it.
std::unique_ptr<Consumer> make_scorer(Request& request);
// `stop_tokens` are the model's. `masks` outlives it.
std::unique_ptr<Consumer> make_generator(Request& request, std::span<const Token> stop_tokens, MaskWorkshop& masks);

}  // namespace weir
