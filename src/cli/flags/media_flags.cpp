#include "cli/flags/flags.h"

#include "cli/flags/flag_types.h"

namespace weir {

void add_media_flags(CLI::App& command, MediaOptions& media) {
  command.option_defaults()->group("Images and audio");
  const auto take_projector = [&media](const std::string& name) {
    if (name.empty()) throw RequestError("--mmproj is empty");
    media.projector = name;
  };
  command
      .add_option_function<std::string>("--mmproj", take_projector,
                                        "(-mm) The file that lets the model see and hear (default: its own)")
      ->type_name("FILE");
  command.add_flag_callback(
      "--no-mmproj", [&media] { media.finds_towers = false; }, "Take only text, and download no such file");
  command.add_flag_callback(
      "--no-mmproj-offload", [&media] { media.offloads = false; }, "Encode images and audio on the CPU");
  add_automatic(command, "--image-min-tokens", media.least_image_tokens, kMostImageTokens,
                "Enlarge an image to this many tokens (default: the model's)");
  add_automatic(command, "--image-max-tokens", media.most_image_tokens, kMostImageTokens,
                "Shrink an image to this many tokens (default: the model's)");
}

}  // namespace weir
