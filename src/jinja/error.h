#pragma once

#include "base/error.h"

namespace weir::jinja {

// A template is malformed, uses what is unsupported, passes a limit or raises. Outside this layer the message starts
// with the template's line, where there is one.
class TemplateError : public Error {
 public:
  using Error::Error;
};

}  // namespace weir::jinja
