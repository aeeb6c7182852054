#include "protocols/fields/embedding_fields.h"

#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

namespace weir {

std::vector<EmbeddingInput> read_embedding_inputs(const Field& input) {
  const auto read_one = [](const Field& field) -> EmbeddingInput {
    if (field.is_string()) return std::string_view(field.string());
    if (!field.json().is_array()) field.refuse("a string or an array of token ids");
    return field.tokens(std::numeric_limits<Token>::max());
  };
  const Json& given = input.json();
  if (!given.is_array() || (!given.empty() && given.front().is_number())) return {read_one(input)};
  std::vector<EmbeddingInput> inputs;
  for (const Field& field : input.elements(kMostPassages)) inputs.push_back(read_one(field));
  return inputs;
}

EmbeddingOptions read_embedding_options(const Field& body) {
  constexpr int kToContext = std::numeric_limits<int>::max();
  EmbeddingOptions options;
  if (const Field dimensions = body["dimensions"]) options.dimensions = dimensions.count(1);
  if (body["truncate"].boolean_or(false)) options.truncation = kToContext;
  if (const Field most = body["truncate_prompt_tokens"])
    options.truncation = most.count(-1) < 0 ? kToContext : most.count(1);
  refuse_unsupported(body, {{"truncation_side", R"("right")"}});
  return options;
}

Json describe_vector(std::span<const float> values) {
  Json array = Json::array();
  // As a double, a float would get twice the digits that it needs.
  for (const float value : values) {
    std::array<char, 32> digits{};
    double shortest = 0;
    std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, shortest);
    array.push_back(shortest);
  }
  return array;
}

}  // namespace weir
