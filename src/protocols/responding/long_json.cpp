#include "protocols/responding/long_json.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace weir {

// JSON text has no binary values, so none comes from a client.
Json LongJson::array(size_t count, Element element) {
  if (count == 0) return Json::array();
  arrays_.push_back({count, std::move(element)});
  return Json::binary({}, arrays_.size() - 1);
}

Json LongJson::verbatim(std::string text) {
  arrays_.push_back({.verbatim = std::move(text)});
  return Json::binary({}, arrays_.size() - 1);
}

void LongJson::write(const Json& value, const TextSink& sink) {
  write_value(value, 0, sink);
  clear();
}

void LongJson::write_value(const Json& value, size_t first, const TextSink& sink) {
  if (value.is_binary()) return write_array(arrays_.at(value.get_binary().subtype()), sink);
  if (arrays_.size() == first || !value.is_structured()) return sink(to_wire(value));
  sink(value.is_object() ? "{" : "[");
  for (auto member = value.begin(); member != value.end(); ++member) {
    if (member != value.begin()) sink(",");
    if (value.is_object()) sink(to_wire(member.key()) + ":");
    write_value(*member, first, sink);
  }
  sink(value.is_object() ? "}" : "]");
}

void LongJson::write_array(const Array& array, const TextSink& sink) {
  if (!array.element) return sink(array.verbatim);
  const size_t earlier = arrays_.size();
  for (size_t index = 0; index < array.count; ++index) {
    sink(index == 0 ? "[" : ",");
    write_value(array.element(index), earlier, sink);
    arrays_.resize(earlier);
  }
  sink("]");
}

}  // namespace weir
