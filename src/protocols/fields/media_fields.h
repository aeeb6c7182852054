// The parts that hold a picture or a sound, as each protocol spells them.
#pragma once

#include <optional>
#include <vector>

#include "protocols/fields/fields.h"
#include "serving/media/media_file.h"

namespace weir {

// Adds the file, which refers to the request's JSON, and returns the part that stands for it. Nothing for a part of
// another type.
std::optional<Json> read_media_part(const Field& part, std::vector<MediaFile>& files);

}  // namespace weir
