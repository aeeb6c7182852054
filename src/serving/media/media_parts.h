// Decides which of a conversation's files the model is shown.
#pragma once

#include <vector>

#include "base/json.h"
#include "models/towers/towers.h"
#include "serving/media/media_file.h"

namespace weir {

// The part of a message that stands for files[index].
Json media_part(MediaKind kind, size_t index);

// Returns the files of those parts, in the order of the messages. A file that the model cannot take is an error if the
// user has just sent it. Anywhere else a visible note takes its place, or it would block the conversation for good.
std::vector<MediaFile> settle_media_parts(Json& messages, const std::vector<MediaFile>& files, const Towers& towers);

}  // namespace weir
