// One function for each parser. It must return, whatever the input, and may write files in the current folder.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace weir::fuzz {

void gguf(std::string_view input);
void safetensors(std::string_view input);
void adapters(std::string_view input);
void tokenizer(std::string_view input);
void names(std::string_view input);
void jinja(std::string_view input);
void dialects(std::string_view input);
void gbnf(std::string_view input);
void schemas(std::string_view input);
void requests(std::string_view input);
void disk_cache(std::string_view input);
void media(std::string_view input);
void forms(std::string_view input);

// Removes and returns what comes before the next line of three dashes.
std::string_view take_part(std::string_view& input);

// Makes the folder hold a file for each part of the input, under these names, and returns the rest of the input.
std::string_view write_parts(const std::filesystem::path& folder, std::initializer_list<const char*> names,
                             std::string_view input);

// The input with one value changed in a part that is a JSON object, or nothing if it has no such part.
std::optional<std::string> mutate_json(std::string_view input, unsigned seed);

// Aborts unless it holds.
void require(bool holds, const char* promise);

}  // namespace weir::fuzz
