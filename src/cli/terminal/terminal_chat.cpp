#include "cli/terminal/terminal_chat.h"

#include <cstdlib>

#include "cli/commands/model_source.h"
#include "cli/terminal/line_editor.h"
#include "cli/terminal/terminal.h"
#include "protocols/fields/message_list.h"
#include "serving/generation.h"
#include "serving/media/media_parts.h"

namespace weir {
namespace {

constexpr auto kInterruptCheck = std::chrono::milliseconds(50);
constexpr int kShortPrompt = 256;  // in tokens; its progress would only flicker

constexpr std::string_view kChatHelp = R"(/system TEXT   set the system prompt; without TEXT, remove it
/image FILE    add a picture to the next message; /audio adds a sound
/think on|off  whether the model thinks first
/undo          drop the last question and its answer
/forget        drop the oldest question and its answer, to make room
/clear         drop them all
/save FILE     write the conversation to a file; /load FILE goes on with one
/model NAME    go on with another model, named as for -m; without NAME, list them
/quit          leave, as Ctrl-D does
Alt-Enter starts a new line, Up recalls a message, and Ctrl-C stops a reply.
)";

void add_question(const Question& question, ChatRequest& chat) {
  Json parts = Json::array();
  for (const InputFile& file : question.files) {
    const MediaKind kind = file.media.value_or(MediaKind::image);
    parts.push_back(media_part(kind, chat.files.size()));
    chat.files.push_back({kind, file.name, MediaEncoding::bytes, file.bytes});
  }
  parts.push_back(text_part(question.text));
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

std::string argument_of(const std::string& message, size_t start) {
  const size_t begin = message.find_first_not_of(kBlanks, start);
  return begin == std::string::npos ? "" : message.substr(begin, message.find_last_not_of(kBlanks) + 1 - begin);
}

}  // namespace

TerminalChat::TerminalChat(const RunOptions& options)
    : options_(options), machine_(options.model.threads), chat_{options.system} {
  load(find_recipe(options));
  interrupt_.emplace(std::initializer_list<Signal>{Signal::interrupt});
}

const ServedModel& TerminalChat::model() const {
  if (!model_) throw RequestError("no model is loaded; /model NAME loads one");
  return model_->generator();
}

void TerminalChat::load(const ModelRecipe& recipe) {
  model_.reset();
  auto loaded = std::make_unique<LoadedModel>(machine_, recipe);
  if (!loaded->generator().chat.has_template())
    throw LoadError("{}: it has no chat template; give one with --chat-template-file", loaded->name);
  model_ = std::move(loaded);
  recipe_ = recipe;
}

void TerminalChat::switch_model(const std::string& name) {
  if (name.empty()) {
    list_command();
    return report_note(fmt::format("[chatting with {}]", model().name));
  }
  ModelSettings settings = options_;
  if (name != options_.model.name) settings.model.take_files_of({});
  settings.model.name = path_of(name);
  const ModelRecipe next = find_recipe(settings);
  const ModelRecipe before = recipe_;
  try {
    load(next);
  } catch (const Error& failure) {
    report_error(failure.what());
    load(before);
  }
  report_note(fmt::format("[chatting with {}]", model().name));
}

FinishReason TerminalChat::ask(const Question& question) {
  std::stop_source cancel;
  Generation generation(model(), {task_for(question)}, cancel.get_token());
  interrupt_->take();
  ReplyPrinter printer;
  Reply reply;
  Outcome outcome;
  while (!generation.finished()) {
    if (interrupt_->take()) cancel.request_stop();
    if (const auto event = generation.next(std::chrono::steady_clock::now() + kInterruptCheck)) {
      if (const auto& read = event->progress;
          read && read->processed < read->total && read->total - read->cached > kShortPrompt)
        printer.show_progress(read->processed, read->total);
      printer.print(event->parts);
      reply.add(event->parts);
      outcome = event->outcome.value_or(outcome);
    }
  }
  printer.finish();
  explain_ending(outcome);
  if (reply != Reply{}) chat_.turns.push_back({.question = question, .reply = std::move(reply)});
  return outcome.reason;
}

void TerminalChat::converse() {
  goes_on_ = true;
  LineEditor editor;
  report_note(fmt::format("Chatting with {}. /help lists commands, and Ctrl-D leaves.", model().name));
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

Task TerminalChat::task_for(const Question& question) const {
  ChatRequest chat{.thinking = chat_.thinking};
  auto& messages = chat.conversation.messages;
  if (!chat_.system.empty()) messages.push_back({{"role", "system"}, {"content", chat_.system}});
  for (const Turn& turn : chat_.turns) {
    add_question(turn.question, chat);
    messages.push_back({{"role", "assistant"}, {"content", turn.reply.content}});
    if (!turn.reply.reasoning.empty()) messages.back()["reasoning_content"] = turn.reply.reasoning;
  }
  add_question(question, chat);

  Task task = chat_task(model(), std::move(chat), new_task(model()));
  task.reports_progress = true;
  if (!goes_on_) task.chat->conversation.reset();  // no next turn to prepare
  return task;
}

void TerminalChat::explain_ending(const Outcome& outcome) const {
  if (outcome.reason == FinishReason::cancelled) return report_note("[stopped]");
  if (outcome.reason != FinishReason::length) return;
  report_note(outcome.generated_tokens == model().defaults.max_tokens
                  ? fmt::format("[cut short: -n allows {} tokens]", outcome.generated_tokens)
                  : fmt::format("[cut short: the context of {} tokens is full]", model().engine.facts().context));
}

void TerminalChat::attach(const std::string& command, const std::string& argument) {
  if (argument.empty() || argument == "-") throw RequestError("{} takes the name of a file", command);
  const Question alone{.files = {read_input_file(path_of(argument))}};
  if (!alone.files.front().media) throw RequestError("{} is text, and neither a picture nor a sound", argument);
  // A bad file is refused now, and does not fail the message.
  ChatRequest chat;
  add_question(alone, chat);
  chat_task(model(), std::move(chat), new_task(model()));
  attached_.push_back(alone.files.front());
  report_note(fmt::format("[{} goes with your next message]", attached_.back().name));
}

void TerminalChat::obey(const std::string& command, const std::string& argument) {
  if (command == "/help" || command == "/?") {
    write_now(stderr, kChatHelp);
  } else if (command == "/system") {
    chat_.system = argument;
    report_note(chat_.system.empty() ? "[no system prompt]" : "[system prompt set]");
  } else if (command == "/image" || command == "/audio") {
    attach(command, argument);
  } else if (command == "/save" || command == "/load") {
    if (argument.empty()) throw RequestError("{} takes the name of a file", command);
    if (command == "/save") save_chat(chat_, path_of(argument));
    if (command == "/load") chat_ = load_chat(path_of(argument));
    const size_t count = chat_.turns.size();
    report_note(fmt::format("[{} {} turn{}]", command == "/save" ? "saved" : "loaded", count, count == 1 ? "" : "s"));
  } else if (command == "/model") {
    switch_model(argument);
  } else if (command == "/think") {
    if (argument != "on" && argument != "off") throw RequestError("/think takes on or off");
    chat_.thinking = argument == "on";
    report_note(fmt::format("[thinking {}]", argument));
  } else if (command == "/clear") {
    chat_.turns.clear();
    attached_.clear();
    report_note("[conversation cleared]");
  } else if (command == "/undo" && !attached_.empty()) {
    report_note(fmt::format("[dropped {}]", attached_.back().name));
    attached_.pop_back();
  } else if (command == "/undo" || command == "/forget") {
    if (chat_.turns.empty()) throw RequestError("the conversation is empty");
    chat_.turns.erase(command == "/undo" ? chat_.turns.end() - 1 : chat_.turns.begin());
    report_note(fmt::format("[dropped; {} left]", chat_.turns.size()));
  } else {
    throw RequestError("unknown command {}; /help lists them, and a leading space sends it as a message", command);
  }
}

}  // namespace weir
