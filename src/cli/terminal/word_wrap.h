#pragma once

#include <string>
#include <string_view>

namespace weir {

// Breaks a stream of printable text between words. Code in fences is left alone, so that it can be copied.
class WordWrap {
 public:
  // Returns what can be shown now, and holds a word until it ends. 0 columns is no limit.
  std::string push(std::string_view text, int columns);
  // Returns the rest, and starts anew.
  std::string finish(int columns);

 private:
  void end_word(std::string& shown, int columns);

  std::string gap_;  // the blanks before the word
  std::string word_;
  int word_width_ = 0;
  int column_ = 0;
  bool is_first_word_ = true;  // of its line
  bool is_in_code_ = false;
};

}  // namespace weir
