#include "cli/terminal/terminal.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

bool allows_colour() {
  const char* const refusal = std::getenv("NO_COLOR");
  return refusal == nullptr || *refusal == 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (const char character : replace_invalid_utf8(text)) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 && character != '\n' && character != '\t') {
      shown += {'\xe2', '\x90', static_cast<char>(0x80 + byte)};  // its Control Picture, from U+2400
    } else if (byte == 0x7f) {
      shown += "\u2421";
    } else if (byte >= 0x80 && byte < 0xa0 && shown.ends_with('\xc2')) {  // U+0080 to U+009F have no pictures
      shown.pop_back();
      shown += "\ufffd";
    } else {
      shown += character;
    }
  }
  return shown;
}

void report_note(std::string_view message) {
  std::string line = printable(message);
  std::replace(line.begin(), line.end(), '\n', ' ');
  std::fputs((line + '\n').c_str(), stderr);
}

void report_error(std::string_view message) { report_note(fmt::format("error: {}", message)); }

void write_now(std::FILE* file, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file) != text.size() || std::fflush(file) != 0) {
    throw Error("cannot write the output: {}", std::generic_category().message(errno));
  }
}

void ReplyPrinter::show_progress(int done, int total) {
  if (!is_terminal(stderr) || file_ != nullptr) return;
  shows_progress_ = true;
  write_now(stderr, fmt::format("\rreading the prompt: {} of {} tokens\x1b[K", done, total));
}

void ReplyPrinter::clear_progress() {
  if (std::exchange(shows_progress_, false)) write_now(stderr, "\r\x1b[K");
}

void ReplyPrinter::show(std::string_view text) {
  if (text.empty()) return;
  write_now(file_, file_ == stderr && allows_colour() ? fmt::format("\x1b[2m{}\x1b[0m", text) : text);
}

void ReplyPrinter::end_text() {
  clear_progress();
  if (file_ != nullptr) show(wrap_.finish(terminal_columns(file_)));
}

void ReplyPrinter::print(const std::vector<ReplyEvent>& events) {
  for (const ReplyEvent& event : events) {
    std::FILE* file = event.kind == ReplyEvent::Kind::reasoning ? stderr : stdout;
    if (file != file_) end_text();
    if (file_ == stderr && file != stderr) write_now(stderr, line_open_ ? "\n\n" : "\n");
    if (file_ == stdout && file != stdout) finish();
    file_ = file;
    line_open_ = !event.text.ends_with('\n');
    if (is_terminal(file)) {
      show(wrap_.push(printable(event.text), terminal_columns(file)));
    } else {
      write_now(file, event.text);
    }
  }
}

void ReplyPrinter::finish() {
  end_text();
  if (std::exchange(line_open_, false)) write_now(file_, "\n");
}

}  // namespace weir
