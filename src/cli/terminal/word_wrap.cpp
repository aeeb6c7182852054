#include "cli/terminal/word_wrap.h"

#include <utility>

#include "base/utf8.h"

namespace weir {

std::string WordWrap::push(std::string_view text, int columns) {
  std::string shown;
  while (!text.empty()) {
    const Character next = character_at(text);
    const bool is_blank = next.code == ' ' || next.code == '\t';
    const int width = display_width(next.code);
    // Scripts of wide characters have no spaces, and break anywhere.
    if (is_blank || next.code == '\n' || width > 1 || word_width_ + width > columns) end_word(shown, columns);
    if (next.code == '\n') {
      shown += std::exchange(gap_, {}) + '\n';
      column_ = 0;
      is_first_word_ = true;
    } else {
      (is_blank ? gap_ : word_) += text.substr(0, next.size);
      word_width_ += is_blank ? 0 : width;
    }
    text.remove_prefix(next.size);
  }
  return shown;
}

std::string WordWrap::finish(int columns) {
  std::string shown;
  end_word(shown, columns);
  return shown + std::exchange(*this, {}).gap_;
}

void WordWrap::end_word(std::string& shown, int columns) {
  constexpr int kTabColumns = 8;
  if (word_.empty()) return;
  if (std::exchange(is_first_word_, false) && word_.starts_with("```")) is_in_code_ = !is_in_code_;
  int start = column_;
  for (const char blank : gap_) start += blank == '\t' ? kTabColumns - start % kTabColumns : 1;
  if (columns > 0 && !is_in_code_ && column_ > 0 && start + word_width_ > columns) {
    // A word that fills lines, such as an address, is left for the terminal to break.
    const bool is_cut = gap_.empty() && column_ >= columns;
    gap_ = is_cut ? "" : "\n";
    start = 0;
  }
  shown += std::exchange(gap_, {}) + word_;
  word_.clear();
  column_ = start + std::exchange(word_width_, 0);
}

}  // namespace weir
