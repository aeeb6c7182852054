#pragma once

#include <memory>

#include "base/os/signal_trap.h"
#include "cli/commands/commands.h"
#include "cli/terminal/saved_chat.h"
#include "serving/task.h"

namespace weir {

inline constexpr std::string_view kBlanks = " \t\r\n";

class TerminalChat {
 public:
  // Loads the model. Throws LoadError or RequestError.
  explicit TerminalChat(const RunOptions& options);

  // Prints the answer as it comes. Whatever it throws, the conversation is as it was.
  FinishReason ask(const Question& question);
  // Reads messages and commands until the user leaves.
  void converse();

 private:
  const ServedModel& model() const;
  void load(const ModelRecipe& recipe);
  Task task_for(const Question& question) const;
  void explain_ending(const Outcome& outcome) const;
  void attach(const std::string& command, const std::string& argument);
  void switch_model(const std::string& name);
  void obey(const std::string& command, const std::string& argument);

  const RunOptions& options_;
  Machine machine_;
  ModelRecipe recipe_;
  std::unique_ptr<LoadedModel> model_;  // null only if none could be loaded again
  SavedChat chat_;
  std::vector<InputFile> attached_;
  bool goes_on_ = false;
  std::optional<SignalTrap> interrupt_;  // set once the first model is loaded, which Ctrl-C should end
};

}  // namespace weir
