// Speech to text. Each piece of a sound is a chat of its own, so a recording may be far longer than the context.
#pragma once

#include <string>
#include <vector>

#include "serving/task.h"

namespace weir {

struct TranscriptionRequest {
  MediaFile file;
  std::string language;  // these two may be empty
  std::string context;   // earlier words, or names to spell alike
};

struct Transcription {
  std::vector<Task> tasks;
  std::vector<double> ends;  // of each one's piece, in seconds
};

// Each task is a copy of `settings`. Throws RequestError.
Transcription plan_transcription(const ServedModel& model, const TranscriptionRequest& request, const Task& settings);

}  // namespace weir
