// What clients upload: a picture or a sound, and the form around one.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "fuzz/targets.h"
#include "media/file_format.h"
#include "media/images/image_file.h"
#include "media/sound/sound_file.h"
#include "protocols/form.h"

namespace weir::fuzz {

void media(std::string_view input) try {
  // Larger ones are within the limits too, but would only slow the search.
  constexpr int kMostTriedPixels = 1 << 20;
  constexpr int kMostTriedSeconds = 10;
  const std::optional<FileFormat> format = identify_media(input);
  if (!format || format->kind == MediaKind::image) {
    const ImageFile file(input);
    if (file.size().pixels() > kMostTriedPixels) return;
    const Image image = file.decode({48, 32}, input.size() % 2 == 0 ? Filter::bicubic : Filter::lanczos);
    require(image.size == ImageSize{48, 32} && image.bytes.size() == image.offset(32),
            "a picture has the size that was asked");
    return;
  }
  SoundFile file(input);
  if (file.seconds() > kMostTriedSeconds) return;
  const std::vector<float> samples = file.decode();
  require(!samples.empty() &&
              std::all_of(samples.begin(), samples.end(), [](float sample) { return std::isfinite(sample); }),
          "a sound has finite samples");
} catch (const RequestError&) {  // NOLINT(bugprone-empty-catch): refusing is right
}

// An input is a content type, a line of three dashes, and a body.
void forms(std::string_view input) try {
  const std::string_view type = take_part(input);
  const Form form = parse_form(type, input);
  require(input.find(form.file) != std::string_view::npos && nlohmann::json::accept(form.fields.dump()),
          "a form's file is part of its body, and its fields are text");
} catch (const RequestError&) {  // NOLINT(bugprone-empty-catch): refusing is right
}

}  // namespace weir::fuzz
