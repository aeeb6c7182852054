// A conversation at the terminal, and its file. docs/commands.md has the format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply/reply.h"
#include "cli/terminal/input_text.h"

namespace weir {

struct Question {
  std::string text;
  std::vector<InputFile> files;  // pictures and sounds
};

struct Turn {
  Question question;
  Reply reply;
};

struct SavedChat {
  std::string system;
  std::optional<bool> thinking;
  std::vector<Turn> turns;
};

// Both throw Error. The first replaces only a file that holds a conversation, and only once the new one is whole.
void save_chat(const SavedChat& chat, const std::filesystem::path& path);
SavedChat load_chat(const std::filesystem::path& path);

}  // namespace weir
