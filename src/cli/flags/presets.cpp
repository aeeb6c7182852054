#include "cli/flags/presets.h"

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/property_tree/ini_parser.hpp>
#include <sstream>

#include "cli/flags/arguments.h"
#include "cli/flags/flags.h"
#include "cli/foreign/translation.h"
#include "cli/terminal/input_text.h"
#include "cli/terminal/terminal.h"

namespace weir {
namespace {

using Sections = std::map<std::string, std::vector<std::string>, std::less<>>;  // weir's flags, by the model's name

void parse_into(CLI::App& command, const std::vector<std::string>& arguments) {
  command.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));  // CLI11 reads from the back
}

// Returns the section's flags as weir spells them.
std::vector<std::string> translate_section(const std::string& name, const boost::property_tree::ptree& section) {
  std::vector<FlagVariable> settings;
  for (const auto& [key, entry] : section) {
    const std::string& text = entry.data();
    const std::string value = boost::trim_copy(text.substr(0, std::min(text.find(" ;"), text.find(" #"))));
    if (has_word("load-on-startup stop-timeout alias tags host port t threads", key)) {
      report_note(fmt::format("ignoring {} of [{}]: it is no setting of one model here", key, name));
    } else {
      settings.push_back({key, flag_of_variable(key), value});
    }
  }
  CLI::App command("", "serve");
  ModelSettings trial;
  add_preset_flags(command, trial);
  return translate_settings(command, std::move(settings));
}

Sections read_sections(const std::string& path) try {
  std::istringstream text(boost::replace_all_copy(read_input_text(path), "\r", "\n"));
  boost::property_tree::ptree file;
  boost::property_tree::read_ini(text, file);
  Sections sections;
  for (const auto& [name, section] : file) {
    if (section.empty() && name != "version") throw RequestError("{}: {} stands before the first section", path, name);
    try {
      if (!section.empty()) sections[name] = translate_section(name, section);
    } catch (const RequestError& error) {
      throw RequestError("{}: [{}]: {}", path, name, error.what());
    }
  }
  return sections;
} catch (const boost::property_tree::ini_parser_error& error) {
  throw RequestError("{}: line {}: {}", path, error.line(), error.message());
}

ModelSettings apply_sections(const ServeOptions& options, const Sections& sections, const std::string& name) try {
  ModelSettings settings;
  for (const std::string& layer : {std::string(kEveryModel), name == kEveryModel ? "" : name}) {
    if (!sections.contains(layer)) continue;
    CLI::App command;
    add_preset_flags(command, settings);
    parse_into(command, sections.at(layer));
  }
  return settings;
} catch (const std::runtime_error& error) {
  throw RequestError("{}: [{}]: {}", options.presets, name, error.what());
}

ModelSettings under_command_line(const ServeOptions& options, ModelSettings settings) {
  if (options.presets.empty()) return options;
  ServeOptions layered{std::move(settings)};
  CLI::App command;
  command.option_defaults()->take_last();
  add_serve_flags(command, layered);
  parse_into(command, options.arguments);
  return layered;
}

}  // namespace

bool names_default_model(const ServeOptions& options, const std::string& section) {
  const std::filesystem::path path = options.model.name;
  return section == options.model.name || section == options.alias || section == path.filename() ||
         section == path.stem();
}

std::map<std::string, ModelSettings, std::less<>> read_model_settings(const ServeOptions& options) {
  Sections sections = options.presets.empty() ? Sections() : read_sections(options.presets);
  sections.try_emplace(kEveryModel);
  std::map<std::string, ModelSettings, std::less<>> all;
  std::string section_of_default = kEveryModel;
  for (const auto& [name, flags] : sections) {
    const bool is_default = names_default_model(options, name);
    if (is_default && options.has_default_model()) section_of_default = name;
    const ModelSettings own = apply_sections(options, sections, name);
    ModelSettings& settings = all[name] = under_command_line(options, own);
    settings.model.name = name == kEveryModel || is_default ? "" : own.model.name;
    if (options.has_default_model()) settings.model.take_files_of(own.model);
  }
  if (options.has_default_model())
    all[""] = under_command_line(options, apply_sections(options, sections, section_of_default));
  return all;
}

}  // namespace weir
