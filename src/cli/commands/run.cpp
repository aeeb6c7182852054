#include "base/utf8.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/terminal_chat.h"

namespace weir {
namespace {

constexpr int kInterruptedStatus = 130;  // as shells report Ctrl-C

// Nothing for a conversation at the terminal.
std::optional<Question> single_question(const RunOptions& options) {
  if (!options.prompt && options.files.empty() && is_terminal(stdin)) return std::nullopt;
  Question question{options.prompt.value_or("")};
  if (!is_valid_utf8(question.text)) throw RequestError("--prompt is not UTF-8 text");
  for (const std::string& path :
       options.prompt || !options.files.empty() ? options.files : std::vector<std::string>{"-"}) {
    InputFile file = read_input_file(path);
    if (file.media) {
      question.files.push_back(std::move(file));
    } else {
      question.text += (question.text.empty() ? "" : "\n\n") + file.bytes;
    }
  }
  if (question.text.find_first_not_of(kBlanks) == std::string::npos && question.files.empty())
    throw RequestError("the prompt is empty");
  return question;
}

}  // namespace

int run_command(const RunOptions& options) {
  if (!is_valid_utf8(options.system)) throw RequestError("--system-prompt is not UTF-8 text");
  const std::optional<Question> question = single_question(options);
  TerminalChat chat(options);
  if (!question) {
    chat.converse();
    return 0;
  }
  // -p leaves standard input alone, which may belong to a script's loop or never end.
  if (!is_terminal(stdin) && has_unread_input())
    report_note("standard input is not part of the prompt; `-f -` adds it to -p");
  return chat.ask(*question) == FinishReason::cancelled ? kInterruptedStatus : 0;
}

}  // namespace weir
