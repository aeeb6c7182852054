// Works around templates' known faults by changing what they are given. The interpreter stays exact.
//
// A repair is used only if the template fails the repair's probe without it and passes with it. No template is
// recognised by its name or its text.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "jinja/template.h"

namespace weir {

class Placeholders;
struct Dialect;

class Repairs {
 public:
  // Runs the template on an object of variables. Throws TemplateError.
  using Render = std::function<jinja::Output(const nlohmann::ordered_json&)>;

  Repairs(const Dialect& dialect, const Render& render);

  // Changes the result of template_variables(). Throws RequestError if it has tools and the template ignores them.
  void apply(nlohmann::ordered_json& variables, Placeholders& placeholders) const;

 private:
  struct Repair;

  static const std::vector<Repair>& known();
  bool passes(const Repair& repair, const Render& render) const;
  std::string probe(const char* conversation, const Render& render) const;

  const Dialect* dialect_;
  std::vector<const Repair*> chosen_;
  bool ignores_tools_ = false;
};

}  // namespace weir
