#include "protocols/form.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

constexpr size_t kLongestBoundary = 70;  // RFC 2046
constexpr size_t kLongestPartHeader = 16 << 10;

// Of a header such as `form-data; name="file"`. Empty if it has none.
std::string_view header_parameter(std::string_view header, std::string_view wanted) {
  for (size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';', at)) {
    const size_t name = header.find_first_not_of("; \t", at);
    const size_t equals = header.find('=', name);
    if (equals == std::string_view::npos) break;
    const bool is_quoted = header.substr(equals + 1).starts_with('"');
    const size_t value = equals + (is_quoted ? 2 : 1);
    at = header.find_first_of(is_quoted ? "\"" : "; \t", value);
    if (ascii_lower(header.substr(name, equals - name)) == wanted) return header.substr(value, at - value);
  }
  return {};
}

// `part` starts with the line break after its boundary.
void add_form_part(std::string_view part, Form& form) {
  const size_t end = part.substr(0, kLongestPartHeader).find("\r\n\r\n");
  if (end == std::string_view::npos) throw RequestError("a part of the form has no end to its headers");
  const size_t line = ascii_lower(part.substr(0, end)).find("\r\ncontent-disposition:");
  const std::string_view name =
      line == std::string::npos ? "" : header_parameter(part.substr(line, part.find("\r\n", line + 2) - line), "name");
  if (name.empty() || !is_valid_utf8(name)) throw RequestError("a part of the form has no name");
  const std::string_view value = part.substr(end + 4);
  if (name == "file") {
    form.file = value;
  } else if (value.size() > kLongestFormField || !is_valid_utf8(value)) {
    throw RequestError("the form's field {} must be UTF-8 text of at most {} bytes", quote(name), kLongestFormField);
  } else {
    form.fields[std::string(name)] = value;
  }
}

}  // namespace

Form parse_form(std::string_view content_type, std::string_view body) {
  const std::string_view boundary = header_parameter(content_type, "boundary");
  if (!ascii_lower(content_type).starts_with("multipart/form-data") || boundary.empty() ||
      boundary.size() > kLongestBoundary)
    throw RequestError("the request's Content-Type must be multipart/form-data, with a boundary");
  const std::string delimiter = fmt::format("\r\n--{}", boundary);
  Form form;
  // The first one needs no line break before it.
  size_t start = body.starts_with(delimiter.substr(2)) ? delimiter.size() - 2 : 0;
  for (size_t parts = 0; start == 0 || !body.substr(start).starts_with("--"); ++parts) {
    if (parts > kMostFormFields) throw RequestError("the form has more than the limit of {} fields", kMostFormFields);
    const size_t end = body.find(delimiter, start);
    if (end == std::string_view::npos) throw RequestError("the form ends before its last boundary");
    if (start > 0) add_form_part(body.substr(start, end - start), form);
    start = end + delimiter.size();
  }
  return form;
}

}  // namespace weir
