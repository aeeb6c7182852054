#pragma once

#include <optional>
#include <string>

#include "chat/chat_format.h"
#include "engine/engine.h"

namespace weir {

// A loaded model, and what the command line said about using it.
struct ServedModel {
  std::string name;
  Engine& engine;
  const ChatFormat& chat;
  Sampling sampling;              // for what a request leaves out
  std::optional<int> max_tokens;  // likewise; -1 is no limit
};

}  // namespace weir
