#pragma once

#include "server/chat_request.h"
#include "server/fields.h"

namespace weir {

ChatRequest read_chat_completions_request(const Field& body);

}  // namespace weir
