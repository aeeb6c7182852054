#include "chat/constraints/pattern.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <vector>

#include "base/error.h"

namespace weir {
namespace {

constexpr size_t kMostPatternGroups = 32;

// These return the length of the element at the head of `rest`.
size_t escape_length(std::string_view rest) {
  if (rest.size() < 2) throw RequestError("it ends in a backslash");
  const bool is_letter = std::isalnum(static_cast<unsigned char>(rest[1])) != 0;
  if (is_letter && std::string_view("dDwWsSnrtfvxu").find(rest[1]) == std::string_view::npos) {
    throw RequestError("it has the escape {}", rest.substr(0, 2));
  }
  return 2;
}

size_t class_length(std::string_view rest) {
  size_t length = 1;
  while (length < rest.size() && rest[length] != ']') {
    length += rest[length] == '\\' ? escape_length(rest.substr(length)) : 1;
  }
  if (length >= rest.size()) throw RequestError("it has an unclosed [");
  return length + 1;
}

// The greater count of {n}, {n,} or {n,m}.
size_t repetition_count(std::string_view braces) {
  size_t most = 1;
  for (const char *next = braces.data() + 1, *end = braces.data() + braces.size() - 1; next < end; ++next) {
    size_t count = 0;
    const auto read = std::from_chars(next, end, count);
    if (read.ec != std::errc()) throw RequestError("it has a malformed repetition");
    most = std::max(most, std::min(count, kMostPatternLength + 1));
    next = read.ptr;
  }
  return most;
}

}  // namespace

WholePattern whole_pattern(std::string_view pattern) {
  if (pattern.size() > kMostPatternLength) throw RequestError("it is longer than {} bytes", kMostPatternLength);
  WholePattern whole;
  std::vector<size_t> group_starts;  // the length so far at each open group
  size_t last_length = 0;            // of the element that a repetition would repeat
  std::string_view rest = pattern;

  // Each turn takes one alternative of the top level, which has anchors of its own.
  for (bool more = true; more;) {
    if (rest.starts_with('^')) {
      rest.remove_prefix(1);
    } else {
      whole.regex += ".*";
    }
    const auto ends_at = [&](size_t offset) {
      return offset == rest.size() || (rest[offset] == '|' && group_starts.empty());
    };
    while (!ends_at(0) && !(rest[0] == '$' && ends_at(1))) {
      size_t taken = 1;
      switch (rest[0]) {
        case '^':
        case '$': throw RequestError("it has {} in its middle", rest[0]);
        case '(':
          if (rest.starts_with("(?") && !rest.starts_with("(?:")) throw RequestError("it has a look-around or a flag");
          if (group_starts.size() == kMostPatternGroups) throw RequestError("its groups nest too deeply");
          group_starts.push_back(whole.length);
          taken = rest.starts_with("(?:") ? 3 : 1;
          break;
        case ')':
          if (group_starts.empty()) throw RequestError("it has an unopened )");
          last_length = std::max<size_t>(whole.length - group_starts.back(), 1);
          whole.length = group_starts.back() + last_length;
          group_starts.pop_back();
          break;
        case '{': {
          if (rest.find('}') == std::string_view::npos) throw RequestError("it has an unclosed {{");
          taken = rest.find('}') + 1;
          const size_t repeated = last_length * repetition_count(rest.substr(0, taken));
          whole.length += repeated - last_length;
          last_length = repeated;
          break;
        }
        case '*':
        case '+':
        case '?':
        case '|': break;
        default:
          if (rest[0] == '[') taken = class_length(rest);
          if (rest[0] == '\\') taken = escape_length(rest);
          last_length = 1;
          ++whole.length;
      }
      if (whole.length > kMostPatternLength) throw RequestError("it repeats to over {} characters", kMostPatternLength);
      whole.regex += rest.substr(0, taken);
      rest.remove_prefix(taken);
    }
    if (rest.starts_with('$')) {
      rest.remove_prefix(1);
    } else {
      whole.regex += ".*";
    }
    more = !rest.empty();
    if (more) {
      whole.regex += '|';
      rest.remove_prefix(1);
    }
  }
  if (!group_starts.empty()) throw RequestError("it has an unclosed (");
  return whole;
}

std::string_view format_pattern(std::string_view format) {
  static const std::map<std::string_view, std::string> patterns = [] {
    const std::string leap_day = R"((\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)";
    const std::string day = R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
    const std::string date = R"((\d{4}-()" + day + ")|" + leap_day + ")";
    const std::string time = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
    const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
    const std::string label = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*";
    return std::map<std::string_view, std::string>{
        {"date", "^" + date + "$"},
        {"time", "^" + time + "$"},
        {"date-time", "^" + date + "T" + time + "$"},
        {"email", R"(^[\w+-]+(\.[\w+-]+)*@)" + label + R"((\.)" + label + ")+$"},
        {"ipv4", "^" + octet + R"((\.)" + octet + "){3}$"},
        {"uuid", "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"},
    };
  }();
  const auto found = patterns.find(format);
  return found == patterns.end() ? std::string_view() : found->second;
}

}  // namespace weir
