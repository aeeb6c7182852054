#include <cstdlib>

#include "base/os/signal_trap.h"
#include "base/utf8.h"
#include "cli/commands/commands.h"
#include "cli/commands/model_source.h"
#include "cli/terminal/input_text.h"
#include "cli/terminal/line_editor.h"
#include "cli/terminal/terminal.h"
#include "serving/generation.h"
#include "serving/media/media_parts.h"

namespace weir {
namespace {

constexpr auto kInterruptCheck = std::chrono::milliseconds(50);
constexpr int kInterruptedStatus = 130;  // as shells report Ctrl-C
constexpr std::string_view kBlanks = " \t\r\n";

constexpr std::string_view kChatHelp = R"(/system TEXT   set the system prompt; without TEXT, remove it
/image FILE    add a picture to the next message; /audio adds a sound
/think on|off  whether the model thinks first
/undo          drop the last question and its answer
/forget        drop the oldest question and its answer, to make room
/clear         drop them all
/quit          leave, as Ctrl-D does
Alt-Enter starts a new line, Up recalls a message, and Ctrl-C stops a reply.
)";

struct Question {
  std::string text;
  std::vector<InputFile> files;  // pictures and sounds
};

void add_question(const Question& question, ChatRequest& chat) {
  Json parts = Json::array();
  for (const InputFile& file : question.files) {
    const MediaKind kind = file.media.value_or(MediaKind::image);
    parts.push_back(media_part(kind, chat.files.size()));
    chat.files.push_back({kind, file.name, MediaEncoding::bytes, file.bytes});
  }
  parts.push_back({{"type", "text"}, {"text", question.text}});
  chat.conversation.messages.push_back(
      {{"role", "user"}, {"content", question.files.empty() ? Json(question.text) : parts}});
}

// As one types it, or as a terminal writes a file that is dropped on it.
std::string path_of(std::string typed) {
  if (std::error_code absent; std::filesystem::exists(typed, absent)) return typed;
  if (typed.size() > 1 && (typed.front() == '\'' || typed.front() == '"') && typed.back() == typed.front())
    return typed.substr(1, typed.size() - 2);
  for (size_t at = typed.find('\\'); at != std::string::npos; at = typed.find('\\', at + 1)) typed.erase(at, 1);
  const char* const home = std::getenv("HOME");
  return typed.starts_with("~/") && home != nullptr ? home + typed.substr(1) : typed;
}

class TerminalChat {
 public:
  TerminalChat(const ServedModel& model, const RunOptions& options) : model_(model), system_(options.system) {}

  // Prints the answer as it comes. Whatever it throws, the conversation is as it was.
  FinishReason ask(const Question& question) {
    std::stop_source cancel;
    Generation generation(model_, {task_for(question)}, cancel.get_token());
    interrupt_.take();
    ReplyPrinter printer;
    Reply reply;
    Outcome outcome;
    while (!generation.finished()) {
      if (interrupt_.take()) cancel.request_stop();
      if (const auto event = generation.next(std::chrono::steady_clock::now() + kInterruptCheck)) {
        printer.print(event->parts);
        reply.add(event->parts);
        outcome = event->outcome.value_or(outcome);
      }
    }
    printer.finish();
    explain_ending(outcome);
    if (reply != Reply{}) turns_.push_back({.question = question, .reply = std::move(reply)});
    return outcome.reason;
  }

  void converse() {
    goes_on_ = true;
    LineEditor editor;
    report_note(fmt::format("Chatting with {}. /help lists commands, and Ctrl-D leaves.", model_.name));
    while (const std::optional<std::string> message = editor.read()) {
      if (message->find_first_not_of(kBlanks) == std::string::npos) continue;
      // "/usr/bin is full" is a message.
      const std::string word = message->substr(0, message->find_first_of(kBlanks));
      const bool is_command =
          word.starts_with('/') && word.find_first_not_of("abcdefghijklmnopqrstuvwxyz?", 1) == std::string::npos;
      if (word == "/quit" || word == "/exit" || word == "/bye") return;
      try {
        if (is_command) {
          obey(word, argument_of(*message, word.size()));
        } else {
          ask({*message, attached_});
          attached_.clear();
        }
      } catch (const ContextExceededError& failure) {
        report_error(fmt::format(
            "{}. The conversation is kept, and Up recalls your message; /forget or /clear makes room", failure.what()));
      } catch (const Error& failure) {
        report_error(failure.what());
      }
      write_now(stderr, "\n");
    }
  }

 private:
  struct Turn {
    Question question;
    Reply reply;
  };

  static std::string argument_of(const std::string& message, size_t start) {
    const size_t begin = message.find_first_not_of(kBlanks, start);
    return begin == std::string::npos ? "" : message.substr(begin, message.find_last_not_of(kBlanks) + 1 - begin);
  }

  Task task_for(const Question& question) const {
    ChatRequest chat{.thinking = thinking_};
    auto& messages = chat.conversation.messages;
    if (!system_.empty()) messages.push_back({{"role", "system"}, {"content", system_}});
    for (const Turn& turn : turns_) {
      add_question(turn.question, chat);
      messages.push_back({{"role", "assistant"}, {"content", turn.reply.content}});
      if (!turn.reply.reasoning.empty()) messages.back()["reasoning_content"] = turn.reply.reasoning;
    }
    add_question(question, chat);

    Task task = chat_task(model_, std::move(chat), new_task(model_));
    if (!goes_on_) task.chat->conversation.reset();  // no next turn to prepare
    return task;
  }

  void explain_ending(const Outcome& outcome) const {
    if (outcome.reason == FinishReason::cancelled) return report_note("[stopped]");
    if (outcome.reason != FinishReason::length) return;
    report_note(outcome.generated_tokens == model_.defaults.max_tokens
                    ? fmt::format("[cut short: -n allows {} tokens]", outcome.generated_tokens)
                    : fmt::format("[cut short: the context of {} tokens is full]", model_.engine.facts().context));
  }

  void attach(const std::string& command, const std::string& argument) {
    if (argument.empty() || argument == "-") throw RequestError("{} takes the name of a file", command);
    const Question alone{.files = {read_input_file(path_of(argument))}};
    if (!alone.files.front().media) throw RequestError("{} is text, and neither a picture nor a sound", argument);
    // A bad file is refused now, and does not fail the message.
    ChatRequest chat;
    add_question(alone, chat);
    chat_task(model_, std::move(chat), new_task(model_));
    attached_.push_back(alone.files.front());
    report_note(fmt::format("[{} goes with your next message]", attached_.back().name));
  }

  void obey(const std::string& command, const std::string& argument) {
    if (command == "/help" || command == "/?") {
      write_now(stderr, kChatHelp);
    } else if (command == "/system") {
      system_ = argument;
      report_note(system_.empty() ? "[no system prompt]" : "[system prompt set]");
    } else if (command == "/image" || command == "/audio") {
      attach(command, argument);
    } else if (command == "/think") {
      if (argument != "on" && argument != "off") throw RequestError("/think takes on or off");
      thinking_ = argument == "on";
      report_note(fmt::format("[thinking {}]", argument));
    } else if (command == "/clear") {
      turns_.clear();
      attached_.clear();
      report_note("[conversation cleared]");
    } else if (command == "/undo" && !attached_.empty()) {
      report_note(fmt::format("[dropped {}]", attached_.back().name));
      attached_.pop_back();
    } else if (command == "/undo" || command == "/forget") {
      if (turns_.empty()) throw RequestError("the conversation is empty");
      turns_.erase(command == "/undo" ? turns_.end() - 1 : turns_.begin());
      report_note(fmt::format("[dropped; {} left]", turns_.size()));
    } else {
      throw RequestError("unknown command {}; /help lists them, and a leading space sends it as a message", command);
    }
  }

  const ServedModel& model_;
  std::string system_;
  std::optional<bool> thinking_;
  std::vector<Turn> turns_;
  std::vector<InputFile> attached_;
  bool goes_on_ = false;
  SignalTrap interrupt_{Signal::interrupt};
};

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
  Catalog catalog(options.model.threads);
  const ServedModel& model = open_model(catalog, options.model, options.sampling);
  if (!model.chat.has_template()) {
    throw LoadError("{}: it has no chat template; give one with --chat-template-file", model.name);
  }
  TerminalChat chat(model, options);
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
