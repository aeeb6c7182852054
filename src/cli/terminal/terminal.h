// Writing to a terminal text that came from a model, a file or a server.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/process.h"
#include "chat/reply/reply.h"
#include "cli/terminal/word_wrap.h"

namespace weir {

// Valid UTF-8 in which every control character but newline and tab is a visible symbol, so it cannot drive a terminal.
std::string printable(std::string_view text);

// Each prints one line on standard error.
void report_note(std::string_view message);
void report_error(std::string_view message);

// Throws Error if the text cannot be written, as on a full disk.
void write_now(std::FILE* file, std::string_view text);

// Streams one reply: the answer to standard output, and thoughts, dimmed on a terminal, to standard error. A file or a
// pipe gets the exact bytes, and a terminal lines that break between words.
class ReplyPrinter {
 public:
  // On a terminal, in one line that the reply then replaces.
  void show_progress(int done, int total);
  void print(const std::vector<ReplyEvent>& events);

  // Ends a line that the reply left open.
  void finish();

 private:
  void clear_progress();
  void show(std::string_view text);
  void end_text();

  WordWrap wrap_;
  bool shows_progress_ = false;
  std::FILE* file_ = nullptr;  // of the last event
  bool line_open_ = false;
};

}  // namespace weir
