#include "cli/foreign/variables.h"

#include <algorithm>

#include "base/os/process.h"
#include "base/utf8.h"
#include "cli/foreign/foreign_flags.h"

namespace weir {
namespace {

constexpr std::string_view kVariablePrefix = "LLAMA_ARG_";

// The others are named after their flags.
constexpr Spelling kIrregularVariables[]{{"BATCH", "batch-size"},
                                         {"UBATCH", "ubatch-size"},
                                         {"N_PARALLEL", "parallel"},
                                         {"CHECKPOINT_MIN_SPACING_NT", "checkpoint-min-step"},
                                         {"ROPE_SCALING_TYPE", "rope-scaling"},
                                         {"STATIC_PATH", "path"},
                                         {"ENDPOINT_METRICS", "metrics"},
                                         {"ENDPOINT_PROPS", "props"},
                                         {"ENDPOINT_SLOTS", "slots"},
                                         {"NO_ENDPOINT_SLOTS", "no-slots"},
                                         {"THINK", "reasoning-format"},
                                         {"THINK_BUDGET", "reasoning-budget"},
                                         {"THINK_BUDGET_MESSAGE", "reasoning-budget-message"},
                                         {"SPEC_DRAFT_HF_REPO", "spec-draft-hf"},
                                         {"SPEC_DRAFT_CACHE_TYPE_K", "spec-draft-type-k"},
                                         {"SPEC_DRAFT_CACHE_TYPE_V", "spec-draft-type-v"}};

}  // namespace

std::string flag_of_variable(std::string_view name) {
  if (name.starts_with(kVariablePrefix)) name.remove_prefix(kVariablePrefix.size());
  for (const auto& [irregular, flag] : kIrregularVariables)
    if (irregular == name) return "--" + std::string(flag);
  std::string flag = "--" + ascii_lower(name);
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

std::vector<FlagVariable> read_flag_variables() {
  std::vector<FlagVariable> variables;
  for (const std::string& text : environment_entries()) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) continue;
    const std::string name = text.substr(0, equals);
    if (name == "LLAMA_API_KEY") variables.push_back({name, "--api-key", text.substr(equals + 1)});
    if (name.starts_with(kVariablePrefix)) variables.push_back({name, flag_of_variable(name), text.substr(equals + 1)});
  }
  const auto rank = [](const FlagVariable& variable) { return std::pair(variable.flag != "--model", variable.name); };
  std::sort(variables.begin(), variables.end(),
            [&](const auto& one, const auto& other) { return rank(one) < rank(other); });
  return variables;
}

}  // namespace weir
