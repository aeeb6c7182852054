// A message names a setting through one of these, and the door spells it as its users do, such as "--cache-ram".
#pragma once

#include <fmt/core.h>

#include <string_view>

namespace weir {

// Without a door's own spelling, they have the names of weir_options' fields, where the C API has the setting.
struct Option {
  std::string_view name;

  bool operator==(const Option&) const = default;
};

namespace option {
inline constexpr Option kAdapter{"lora"}, kCacheFolder{"cache_folder"}, kCacheFolderSize{"the cache folder's size"},
    kCacheMemory{"cache_mebibytes"}, kChunk{"the step's size"}, kContext{"context"}, kDevice{"device"},
    kDraftHead{"draft_head"}, kDraftLength{"the draft's length"}, kDraftType{"draft_type"},
    kEmbeddingTable{"the option for that table"}, kGpuLayers{"the number of GPU layers"},
    kGpuShares{"the shares of the GPUs"}, kImageMost{"image_max_tokens"}, kImageLeast{"image_min_tokens"},
    kMemory{"the limit of memory"}, kParallel{"parallel"}, kProjector{"mmproj"}, kTemplateFile{"chat_template_file"},
    kTemplateText{"the template's text"}, kThreads{"threads"}, kTokenizer{"the option for a tokenizer"},
    kWeights{"weights"}, kWindowCacheType{"the cache type of windows"};
// The server's.
inline constexpr Option kAllowedHost{"an allowed host"}, kAllowedOrigin{"an allowed origin"}, kApiKey{"a key"},
    kHiddenSlots{"an option"}, kMediaDomains{"the server's allowed media domains"}, kModel{"one model"},
    kVerbose{"a verbose log"};
}  // namespace option

// A program sets it before it starts a thread.
inline std::string_view (*spell_option)(Option) = [](Option named) { return named.name; };

}  // namespace weir

template <>
struct fmt::formatter<weir::Option> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(weir::Option named, format_context& context) const {
    return fmt::format_to(context.out(), "{}", weir::spell_option(named));
  }
};
