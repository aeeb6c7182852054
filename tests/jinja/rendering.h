#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "jinja/template.h"

namespace weir::jinja {

using Json = nlohmann::ordered_json;

inline Output render(std::string_view source, const Json& variables = Json::object(), const Limits& limits = {}) {
  return Template(source).render({variables, Json::object()}, limits);
}

inline std::string error_of(std::string_view source, const Limits& limits = {},
                            const Json& variables = Json::object()) {
  try {
    render(source, variables, limits);
  } catch (const TemplateError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace weir::jinja
