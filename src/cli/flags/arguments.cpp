#include "cli/flags/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "base/error.h"
#include "cli/flags/flag_types.h"
#include "cli/foreign/foreign_flags.h"
#include "cli/foreign/translation.h"
#include "cli/foreign/variables.h"
#include "cli/terminal/terminal.h"

namespace weir {
namespace {

size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replaced = std::exchange(diagonal, row[index]) + (letter == second[index - 1] ? 0 : 1);
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

std::string advice_for(const std::string& typed, const std::vector<std::string>& known, std::string_view help) {
  const auto distance = [&](const std::string& name) {
    return typed.size() > 3 && name.starts_with(typed) ? 1 : edit_distance(typed, name);
  };
  const auto nearest = std::min_element(
      known.begin(), known.end(), [&](const auto& one, const auto& other) { return distance(one) < distance(other); });
  if (distance(*nearest) > (typed.size() + 1) / 3) return fmt::format("see `{} --help`", help);
  return fmt::format("did you mean {}?", *nearest);
}

bool is_among(const std::string& value, std::string_view values) {
  const std::optional<double> number = parse_number<double>(value);
  for (const std::string& one : split_list(std::string(values), ' ')) {
    if (one == (value.empty() ? "''" : value)) return true;
    const size_t digits = one.find_first_not_of("<=>");
    const std::optional<double> bound = parse_number<double>(one.substr(digits));
    if (!number || !bound) continue;
    if (*number == *bound ? digits != 1 : one[0] == (*number < *bound ? '<' : '>')) return true;
  }
  return false;
}

// What a command makes of a flag. At most one of the three is set.
struct Meaning {
  std::string name;  // weir's own, if it has the flag
  const RewrittenFlag* rewritten = nullptr;
  const CLI::Option* own = nullptr;
  const ForeignFlag* foreign = nullptr;

  bool is_known() const { return rewritten != nullptr || own != nullptr || foreign != nullptr; }
  bool needs_value() const {
    if (rewritten != nullptr) return rewritten->values != FlagValues::none;
    return own != nullptr ? own->get_items_expected_min() > 0 : foreign != nullptr && foreign->has_value;
  }
  // Such as -fa, which may stand alone.
  bool may_have_value() const { return needs_value() || (own != nullptr && own->get_items_expected_max() > 0); }
};

const CLI::Option* find_own_flag(const CLI::App& command, const std::string& name) {
  if (const CLI::Option* option = command.get_option_no_throw(name)) return option;
  for (const std::span<const Spelling> table : {std::span<const Spelling>(kShortSpellings), {kOtherSpellings}}) {
    for (const auto& [other, own] : table)
      if (other == name) return command.get_option_no_throw(std::string(own));
  }
  return nullptr;
}

Meaning meaning_of(const CLI::App& command, const std::string& typed) {
  const CLI::Option* own = find_own_flag(command, typed);
  const std::string name = own != nullptr ? "--" + own->get_lnames().front() : typed;
  for (const std::span<const RewrittenFlag> table : {llama_cpp_rewrites(), vllm_rewrites()}) {
    for (const RewrittenFlag& flag : table) {
      if (has_word(flag.names, name) && command.get_option_no_throw(std::string(flag.needs)) != nullptr)
        return {.name = name, .rewritten = &flag};
    }
  }
  if (own != nullptr || command.get_option_no_throw("--model") == nullptr) return {.name = name, .own = own};
  for (const std::span<const ForeignFlag> table : {llama_cpp_flags(), vllm_flags()}) {
    for (const ForeignFlag& flag : table)
      if (has_word(flag.names, name)) return {.name = name, .foreign = &flag};
  }
  return {.name = name};
}

bool looks_like_flag(const std::string& argument) { return argument.size() > 1 && argument.starts_with('-'); }

// Such as -c4096.
bool is_letter_with_number(const CLI::App& command, const std::string& argument) {
  return argument.find_first_of("0123456789") != std::string::npos && argument[1] != '-' &&
         command.get_option_no_throw(argument.substr(0, 2)) != nullptr;
}

bool names_model(const Setting& setting) { return setting.flag.empty() || setting.flag == "--model"; }

// Parts a command line into flags and their values.
class ArgumentReader {
 public:
  ArgumentReader(const CLI::App& command, std::span<const std::string> arguments)
      : command_(command), arguments_(arguments) {}

  std::vector<Setting> read() && {
    while (!arguments_.empty()) {
      const std::string argument = take();
      if (looks_like_flag(argument)) {
        read_flag(argument);
      } else {
        settings_.push_back({{}, {argument}});
      }
    }
    return std::move(settings_);
  }

 private:
  std::string take() { return std::exchange(arguments_, arguments_.subspan(1)).front(); }
  bool is_word_next() const { return !arguments_.empty() && !looks_like_flag(arguments_.front()); }

  void read_flag(const std::string& argument) {
    const size_t equals = argument.find('=');
    std::string name = argument.substr(0, equals);
    std::replace(name.begin(), name.end(), '_', '-');  // vLLM takes both
    Meaning meaning = meaning_of(command_, name);
    std::string member;  // of --flag.member
    if (const size_t dot = name.find('.'); !meaning.is_known() && dot != std::string::npos) {
      member = argument.substr(dot + 1, name.size() - dot - 1);
      if (const Meaning whole = meaning_of(command_, name.substr(0, dot)); whole.own == nullptr && whole.needs_value())
        meaning = whole;
    }
    if (!meaning.is_known()) {
      if (is_letter_with_number(command_, argument))
        return settings_.push_back({meaning_of(command_, argument.substr(0, 2)).name, {argument.substr(2)}});
      throw RequestError("unknown option {}; {}", name,
                         advice_for(name, flag_spellings(command_), "weir " + command_.get_name()));
    }

    Setting setting{meaning.name, {}};
    if (equals != std::string::npos) {
      setting.values.push_back(argument.substr(equals + 1));
    } else if (meaning.needs_value()) {
      // A value of weir's own flags is never a flag, whatever it looks like.
      const bool is_own = command_.get_option_no_throw(meaning.name) != nullptr;
      if (arguments_.empty() || (!is_own && arguments_.front().starts_with("--")))
        throw RequestError("{} needs a value", meaning.name);
      setting.values.push_back(take());
    } else if (meaning.may_have_value() && (is_word_next() || (!arguments_.empty() && arguments_.front() == "-1"))) {
      setting.values.push_back(take());
    }
    // Until the model is named, the next word is the model.
    if (meaning.rewritten != nullptr && meaning.rewritten->values == FlagValues::several &&
        std::any_of(settings_.begin(), settings_.end(), names_model))
      while (is_word_next()) setting.values.push_back(take());
    if (member.empty()) return settings_.push_back(std::move(setting));
    add_member(setting, member);
  }

  // vLLM reads `--flag.a.b 1 --flag.c x` as `--flag '{"a": {"b": 1}, "c": "x"}'`.
  void add_member(const Setting& setting, const std::string& path) {
    const std::vector<std::string> names = split_list(path, '.');
    if (names.empty() || names.size() >= kDeepestJson) throw RequestError("{}.{} names no setting", setting.flag, path);
    Json change = Json::parse(setting.value(), nullptr, false);
    if (change.is_discarded() || change.is_structured()) change = setting.value();
    if (setting.value().starts_with('{')) change = json_object_of(setting);
    for (auto name = names.rbegin(); name != names.rend(); ++name) change = Json::object({{*name, std::move(change)}});

    const auto is_same = [&](const Setting& other) { return other.flag == setting.flag; };
    const auto earlier = std::find_if(settings_.begin(), settings_.end(), is_same);
    if (earlier == settings_.end()) return settings_.push_back({setting.flag, {to_wire(change)}});
    Json whole = json_object_of(*earlier);
    whole.merge_patch(change);
    earlier->values = {to_wire(whole)};
  }

  const CLI::App& command_;
  std::span<const std::string> arguments_;
  std::vector<Setting> settings_;
};

void translate_setting(const CLI::App& command, const Setting& typed, Translation& translation) {
  if (typed.flag.empty()) return translation.settings.push_back(typed);
  const Meaning meaning = meaning_of(command, typed.flag);
  if (!typed.values.empty() && !meaning.may_have_value()) {
    if (meaning.own == nullptr) throw RequestError("{} takes no value", typed.flag);
    return translation.settings.push_back({typed.flag + "=" + typed.value(), {}});
  }
  if (meaning.rewritten != nullptr) return meaning.rewritten->rewrite(typed, translation);
  // Or CLI11 would take the next word, or miss a -1.
  if (meaning.own != nullptr && meaning.may_have_value() && !meaning.needs_value())
    return translation.settings.push_back({typed.flag + "=" + (typed.values.empty() ? "on" : typed.value()), {}});
  if (meaning.own != nullptr) return translation.settings.push_back(typed);

  const ForeignFlag& flag = *meaning.foreign;
  if (!flag.is_harmless) refuse_setting({typed.flag, {}}, flag.advice);
  if (!flag.harmless_values.empty() && !is_among(typed.value(), flag.harmless_values))
    refuse_setting(typed, flag.advice);
  translation.skip(typed.flag, flag.advice);
}

std::string opposite_of(const std::string& flag) {
  return flag.starts_with("--no-") ? "--" + flag.substr(5) : "--no-" + flag.substr(2);
}

// As llama-server reads it. Of a pair such as --ui and --no-ui, LLAMA_ARG_UI takes on or off, and LLAMA_ARG_NO_UI wins
// whatever it holds. Nothing if it asks for nothing.
std::optional<Setting> setting_of(const CLI::App& command, const FlagVariable& variable,
                                  const std::vector<FlagVariable>& all) {
  const Meaning meaning = meaning_of(command, variable.flag);
  if (meaning.may_have_value())
    return variable.value.empty() ? std::nullopt : std::optional(Setting{meaning.name, {variable.value}});
  const Meaning opposite = meaning_of(command, opposite_of(variable.flag));
  const std::optional<bool> is_on = parse_truth(variable.value);
  if (!opposite.is_known() || opposite.may_have_value())
    return is_on == true ? std::optional(Setting{meaning.name, {}}) : std::nullopt;
  if (variable.flag.starts_with("--no-")) return Setting{meaning.name, {}};
  const auto is_opposite = [&](const FlagVariable& other) { return other.flag == opposite_of(variable.flag); };
  if (variable.value.empty() || std::any_of(all.begin(), all.end(), is_opposite)) return std::nullopt;
  if (!is_on) throw RequestError("it must be on or off, not \"{}\"", variable.value);
  return Setting{*is_on ? meaning.name : opposite.name, {}};
}

// A flag replaces its variable, but keys add up, as in llama-server.
void translate_variables(const CLI::App& command, const std::vector<Setting>& typed, Translation& translation) {
  const std::vector<FlagVariable> variables = read_flag_variables();
  std::vector<std::string> used;
  for (const FlagVariable& variable : variables) {
    const Meaning meaning = meaning_of(command, variable.flag);
    if (!meaning.is_known()) {
      translation.skip(variable.name, "it stands for no flag");
      continue;
    }
    const bool is_key = variable.flag.starts_with("--api-key");
    const bool is_of_model = meaning.name == "--model" || meaning.name == "--hf-file";
    const auto replaces = [&](const Setting& setting) {
      return setting.flag == meaning.name || setting.flag == opposite_of(meaning.name) ||
             (is_of_model && names_model(setting));
    };
    if (!is_key && std::any_of(typed.begin(), typed.end(), replaces)) continue;
    try {
      const std::optional<Setting> setting = setting_of(command, variable, variables);
      if (setting) translate_setting(command, *setting, translation);
      if (setting && !is_key) used.push_back(variable.name);
    } catch (const RequestError& failure) {
      throw RequestError("{}: {}", variable.name, failure.what());
    }
  }
  if (!used.empty()) translation.notes.push_back(fmt::format("reading flags from {}", fmt::join(used, ", ")));
}

std::vector<std::string> translate_command(const CLI::App& command, std::span<const std::string> arguments) {
  const std::vector<Setting> typed = ArgumentReader(command, arguments).read();
  Translation translation{.command = command.get_name()};
  if (command.get_name() == "serve") translate_variables(command, typed, translation);
  for (const Setting& setting : typed) translate_setting(command, setting, translation);
  if (translation.command != command.get_name()) return {translation.command};  // such as --list-devices
  std::vector<std::string> translated = translation.finish();
  for (const std::string& note : translation.notes) report_note(note);
  return translated;
}

}  // namespace

std::vector<std::string> flag_spellings(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) names.push_back("-" + name);
  }
  for (const auto& [name, own] : kShortSpellings)
    if (command.get_option_no_throw(std::string(own)) != nullptr) names.emplace_back(name);
  return names;
}

std::vector<std::string> translate_settings(const CLI::App& command, std::vector<FlagVariable> settings) {
  for (FlagVariable& setting : settings) {
    if (!meaning_of(command, setting.flag).is_known() && meaning_of(command, "-" + setting.name).is_known())
      setting.flag = "-" + setting.name;
  }
  Translation translation{.command = command.get_name()};
  for (const FlagVariable& setting : settings) {
    if (!meaning_of(command, setting.flag).is_known())
      throw RequestError("{} is no flag of a model; {}", setting.name,
                         advice_for(setting.flag, flag_spellings(command), "weir serve"));
    if (const auto typed = setting_of(command, setting, settings)) translate_setting(command, *typed, translation);
  }
  const std::vector<std::string> translated = translation.finish();
  for (const std::string& note : translation.notes) report_note(note);
  return {translated.begin() + 1, translated.end()};
}

std::vector<std::string> translate_arguments(const CLI::App& program, const std::vector<std::string>& arguments) {
  const std::string first = arguments.empty() ? "--help" : arguments.front();
  if (program.get_option_no_throw(first) != nullptr) return {first};
  std::vector<std::string> names;
  for (const CLI::App* command : program.get_subcommands({})) {
    if (command->get_name() == first) return translate_command(*command, std::span(arguments).subspan(1));
    names.push_back(command->get_name());
  }
  throw RequestError("unknown command \"{}\"; {}", first, advice_for(first, names, "weir"));
}

}  // namespace weir
