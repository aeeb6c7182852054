// The grammar of what stands between the tokens that open and close a call.
#pragma once

#include <span>

#include "chat/constraints/grammar.h"
#include "chat/constraints/key_tracker.h"
#include "chat/declared_tools.h"
#include "chat/dialects/dialect.h"

namespace weir {

struct CallGrammar {
  GrammarSource source;
  CallOutline outline;
};

// `tools` is not empty. Throws RequestError for what a strict tool asks and weir cannot enforce.
CallGrammar write_call_grammar(const CallSyntax& syntax, std::span<const DeclaredTools::Tool* const> tools);

}  // namespace weir
