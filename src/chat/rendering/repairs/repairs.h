// Works around templates' known faults by changing what they are given. The interpreter stays exact.
//
// A repair is used only if the template fails the repair's probe without it and passes with it. No template is
// recognised by its name or its text.
#pragma once

#include <functional>
#include <vector>

#include "base/json.h"
#include "chat/rendering/repairs/edits.h"
#include "jinja/template.h"

namespace weir {

struct MediaMentions;
struct ThoughtSyntax;

class Repairs {
 public:
  // Runs the template on an object of variables. Throws TemplateError.
  using Render = std::function<jinja::Output(const Json&)>;

  Repairs(const Dialect& dialect, const TurnSyntax& turns, const MediaMentions& mentions, const Render& render);

  // Changes the result of template_variables(). Throws RequestError if it has tools and the template ignores them.
  void apply(Json& variables, Placeholders& placeholders) const;

  // The dialect's thoughts if the template writes a message's thought from its field, else null.
  const ThoughtSyntax* shown_thoughts() const { return shown_thoughts_; }

 private:
  const Dialect* dialect_;
  const TurnSyntax* turns_;
  std::vector<void (*)(const RepairTarget&)> chosen_;
  std::vector<int> efforts_;  // those that the template accepts, as ascending indices into kEffortLevels
  const ThoughtSyntax* shown_thoughts_ = nullptr;
  bool ignores_tools_ = false;
};

}  // namespace weir
