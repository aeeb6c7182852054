// What OpenAI's Completions and Chat Completions have in common.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/api_error.h"
#include "server/generation.h"
#include "server/routes.h"

namespace weir {

// A field that asks for something weir cannot do, unless it is empty or has the value that asks for nothing.
struct UnsupportedField {
  std::string_view name;
  std::string_view harmless = "null";  // as JSON
};

void refuse_unsupported(const Field& body, std::initializer_list<UnsupportedField> fields);

// Reads sampling, stops and the limit of tokens. The prompt and what to score are left to the caller.
Task read_task_settings(const Call& call, int default_max_tokens);

// Gathers one task's events into an element of `choices`. A stream takes from it after every event and a whole response
// once, so the two cannot differ.
class ChoiceWriter {
 public:
  virtual ~ChoiceWriter() = default;

  virtual void add(const GenerationEvent& event) = 0;
  // Whether take() has anything to tell.
  virtual bool has_news() const = 0;
  // What was added since the last call, without `index` and `finish_reason`.
  virtual Json take(bool streamed) = 0;
};

struct ResponseNames {
  std::string_view id_prefix;
  std::string_view object;
  std::string_view chunk_object;
};

// Runs the tasks, and answers whole or as a stream. There is one writer for each task.
void deliver_choices(const Call& call, const ResponseNames& names, std::vector<Task> tasks,
                     const std::vector<std::unique_ptr<ChoiceWriter>>& writers);

// The text of a token, or OpenAI's "bytes:\xf0\x9f" for one that is not whole characters.
std::string token_label(std::string_view bytes);

// JSON has no infinity.
float finite_logprob(float logprob);

std::string openai_error_body(const ApiError& error);

}  // namespace weir
