#pragma once

#include <string_view>

#include "jinja/syntax.h"

namespace weir::jinja {

// Throws TemplateError.
Syntax parse(std::string_view source);

}  // namespace weir::jinja
