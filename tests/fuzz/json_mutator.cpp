// Changed bytes seldom leave JSON valid, and so test little but the JSON library. This changes one value of a document.
#include <nlohmann/json.hpp>
#include <random>

#include "fuzz/targets.h"

namespace weir::fuzz {
namespace {

using Document = nlohmann::ordered_json;

// Members of earlier inputs, which is how a field of one reaches the others.
using Members = std::vector<std::pair<std::string, Document>>;

template <typename Values>
auto& pick(Values& values, std::mt19937& random) {
  return values[random() % values.size()];
}

Document awkward_value(std::mt19937& random) {
  static const Document values = Document::parse(R"([null, true, false, 0, 1, -1, 2, 3, 31, 64, 1025, 65536, 2147483647,
    2147483648, -2147483649, 9223372036854775807, 18446744073709551615, 0.5, 1e-40, 1e40, "", " ", "\u0000", "{}", "#",
    "<|im_end|>", "</think>", "../a", [], [[]], [null], [""], [0], {}, {"": {}}])");
  if (random() % 8 != 0) return pick(values, random);
  // Wherever it is cut, that is likely to be inside a character.
  std::string text(random() % 4, 'a');
  for (int count = 0; count < 70; ++count) text += "𝔞";
  return text;
}

void remember_member(const Document& value, Members& members, std::mt19937& random) {
  constexpr size_t kMostMembers = 4096;
  if (!value.is_object() || value.empty()) return;
  const auto member = std::next(value.begin(), static_cast<ptrdiff_t>(random() % value.size()));
  (members.size() < kMostMembers ? members.emplace_back() : pick(members, random)) = {member.key(), member.value()};
}

void change_one_value(Document& document, std::mt19937& random) {
  static Members members{{"type", "text"}};
  // A walk from the root, or a large vocabulary would get every change.
  Document* place = &document;
  while (place->is_structured() && !place->empty() && random() % 3 != 0)
    place = &*std::next(place->begin(), static_cast<ptrdiff_t>(random() % place->size()));
  Document& value = *place;
  remember_member(value, members, random);
  const auto& [name, other] = pick(members, random);
  const bool is_familiar = random() % 2 == 0;
  if (!value.is_structured() || random() % 8 == 0) {
    value = is_familiar ? other : awkward_value(random);
  } else if (!value.empty() && random() % 4 == 0) {
    value.erase(std::next(value.begin(), static_cast<ptrdiff_t>(random() % value.size())));
  } else if (value.is_object()) {
    value[name] = is_familiar ? other : awkward_value(random);
  } else {
    value.push_back(is_familiar && !value.empty() ? Document(pick(value, random)) : awkward_value(random));
  }
}

}  // namespace

std::optional<std::string> mutate_json(std::string_view input, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::string_view> documents;
  for (std::string_view rest = input; !rest.empty();)
    if (const std::string_view part = take_part(rest); part.starts_with('{')) documents.push_back(part);
  if (documents.empty()) return std::nullopt;
  const std::string_view text = pick(documents, random);
  Document document = Document::parse(text, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded()) return std::nullopt;
  change_one_value(document, random);
  return std::string(input).replace(text.data() - input.data(), text.size(), document.dump());
}

}  // namespace weir::fuzz
