#include <fmt/format.h>

#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "cli/commands/self_description.h"
#include "cli/flags/arguments.h"
#include "cli/foreign/foreign_flags.h"
#include "compute/cache_types.h"

namespace weir {
namespace {

// Empty unless the option takes one of a few words.
std::string value_choices(const CLI::Option& option) {
  std::string type = option.get_type_name();
  if (type == "TYPE") return boost::erase_all_copy(cache_type_names(), ",");
  if (type.find('|') == std::string::npos) return {};
  for (const char* placeholder : {"[:N,...]", "N|"}) boost::erase_all(type, placeholder);
  return boost::replace_all_copy(type, "|", " ");
}

// Arms of a `case` over "COMMAND PREVIOUS_WORD".
std::string completion_arms(const CLI::App& command) {
  std::string arms;
  const std::string& name = command.get_name();
  for (const CLI::Option* option : command.get_options()) {
    const std::string choices = value_choices(*option);
    if (choices.empty() || option->get_positional()) continue;
    std::vector<std::string> patterns;
    for (const std::string& flag : option->get_lnames()) patterns.push_back(fmt::format("'{} --{}'", name, flag));
    for (const auto& [flag, own] : kShortSpellings)
      if (option->check_name(std::string(own))) patterns.push_back(fmt::format("'{} {}'", name, flag));
    arms += fmt::format("    {}) choices='{}' ;;\n", fmt::join(patterns, " | "), choices);
  }
  return arms + fmt::format("    '{} '*) [[ $word == -* ]] && choices='{}' ;;\n", name,
                            fmt::join(flag_spellings(command), " "));
}

}  // namespace

std::string completion_script(const CLI::App& program) {
  std::string names;
  std::string arms;
  for (const CLI::App* command : program.get_subcommands({})) {
    names += command->get_name() + " ";
    arms += completion_arms(*command);
  }
  return fmt::format(R"script(if [[ -n ${{ZSH_VERSION-}} ]]; then
  autoload -Uz compinit bashcompinit
  type compdef >/dev/null || compinit
  bashcompinit
fi
# Names come from the hub, so they are never expanded. The shell ends a word at a colon.
_weir_downloads() {{
  local typed=${{COMP_LINE:0:$COMP_POINT}} name rest
  typed=${{typed##* }}
  COMPREPLY=()
  while read -r name rest; do
    [[ $name == "$typed"* && $rest != *Ollama* ]] || continue
    [[ -z ${{ZSH_VERSION-}} && $COMP_WORDBREAKS == *:* && $typed == *:* ]] && name=${{name#"${{typed%:*}}":}}
    COMPREPLY+=("$(printf %q "$name")")
  done < <(weir list 2>/dev/null)
}}
_weir() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices=
  if [[ ${{COMP_WORDS[1]}} == rm && $COMP_CWORD -gt 1 && $word != -* ]]; then _weir_downloads; return; fi
  case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  if ((COMP_CWORD == 1)); then choices='{}--help --version'; fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _weir weir
)script",
                     arms, names);
}

}  // namespace weir
