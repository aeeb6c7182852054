#include "chat/constraints.h"

#include "base/error.h"

namespace weir {

struct Constrainer::Parts {
  const Tokenizer& tokenizer;
};

Constrainer::Constrainer(const Tokenizer& tokenizer) : parts_(new Parts{tokenizer}) {}
Constrainer::Constrainer(Constrainer&&) noexcept = default;
Constrainer::~Constrainer() = default;

std::shared_ptr<const TokenMask> Constrainer::mask(const Constraints& constraints,
                                                   const nlohmann::ordered_json& /*tools*/,
                                                   const Prompt& /*prompt*/) const {
  if (constraints.strict_format || constraints.tool_choice != ToolChoice::automatic || !constraints.parallel_calls ||
      constraints.response_format != ResponseFormat::text || constraints.thinking_budget) {
    throw RequestError("constraints on the reply are not supported yet");
  }
  return nullptr;
}

}  // namespace weir
