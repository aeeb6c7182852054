#pragma once

#include "server/generation.h"
#include "server/routes.h"

namespace weir {

// Reads sampling, stops and the limit of tokens, under the names of every protocol. A default of -1 is no limit.
// The prompt and what to score are left to the caller.
Task read_task_settings(const Call& call, int default_max_tokens = -1);

}  // namespace weir
