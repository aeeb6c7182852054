#include "server/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "server/api_error.h"

namespace weir {
namespace {

// ordered_json's own builder has no limit of depth, and searches all of an object's keys for each new one: minutes for
// a logit_bias over a whole vocabulary.
class JsonBuilder final : public nlohmann::json_sax<Json> {
 public:
  Json take() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& value) override { return add(std::move(value)); }
  bool start_array(size_t) override { return open(); }
  bool start_object(size_t) override { return open(); }
  bool end_array() override { return add(close().values); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  // Of two members with one key, the last value takes the first place.
  bool end_object() override {
    Container closed = close();
    Json::object_t members;
    members.reserve(closed.keys.size());
    std::unordered_map<std::string_view, Json*> places;
    for (size_t index = 0; index < closed.keys.size(); ++index) {
      Json*& place = places[closed.keys[index]];
      if (!place) place = &members.emplace_back(closed.keys[index], nullptr).second;
      *place = std::move(closed.values[index]);
    }
    return add(std::move(members));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& failure) override {
    // The library's message starts with its own error number, and may end with a quotation of any length.
    std::string_view cause = failure.what();
    cause.remove_prefix(cause.find(' ') + 1);
    cause = cause.substr(0, std::min<size_t>(cause.find("; last read"), 200));
    throw ApiError(400, fmt::format("the request's body is not valid JSON: {}", cause), "invalid_json");
  }

 private:
  struct Container {
    Json::array_t values;
    std::vector<std::string> keys;
  };

  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kDeepestJson) {
      throw ApiError(400, fmt::format("the request's JSON is nested more than {} deep", kDeepestJson), "invalid_json");
    }
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  std::vector<Container> open_ = std::vector<Container>(1);  // the first receives the whole value
};

}  // namespace

Json parse_request_body(std::string_view text) {
  JsonBuilder builder;
  Json::sax_parse(text, &builder);
  Json body = builder.take();
  if (!body.is_object()) throw ApiError(400, "the request's body must be a JSON object", "invalid_json");
  return body;
}

Json string_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

std::string to_wire(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string with_member(std::string object, std::string_view name, std::string_view value) {
  object.pop_back();
  return fmt::format("{},{}:{}}}", object, to_wire(name), value);
}

std::string to_log(std::string_view text) { return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace); }

}  // namespace weir
