// Limits which tokens may come next in one reply.
#pragma once

#include <memory>
#include <span>

#include "text/token.h"

namespace weir {

class TokenMask {
 public:
  virtual ~TokenMask() = default;

  // An independent mask at the same position, which is also how to go back to it. Any number of threads may clone one
  // mask at once.
  virtual std::unique_ptr<TokenMask> clone() const = 0;

  // Sets the logit of every token that may not come next to minus infinity. Returns false if it changed nothing.
  virtual bool apply(std::span<float> logits) = 0;

  // Moves past a token that apply() allows.
  virtual void accept(Token token) = 0;
};

}  // namespace weir
