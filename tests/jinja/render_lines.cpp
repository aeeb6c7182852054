// Answers each line {"template", "variables"} of standard input with a line {"output"} or {"error"}.
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "jinja/template.h"

int main() try {
  using Json = nlohmann::ordered_json;
  std::optional<weir::jinja::Template> compiled;
  Json source;
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    Json answer;
    try {
      if (request.at("template") != source) {
        compiled = weir::jinja::Template(request.at("template").get<std::string>());
        source = request.at("template");
      }
      answer["output"] = compiled.value().render({request.at("variables"), Json::object()}).text;
    } catch (const weir::jinja::TemplateError& error) {
      answer["error"] = error.what();
    }
    std::cout << answer << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
