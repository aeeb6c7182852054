#pragma once

#include "server/chat_request.h"
#include "server/fields.h"

namespace weir {

ChatRequest read_messages_request(const Field& body);

}  // namespace weir
