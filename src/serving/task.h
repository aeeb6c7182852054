// The one type of request. A door starts from new_task(), overwrites what its caller has said, and hands the rest over
// to one of the functions that follow. So the model's defaults are applied here, and nowhere else.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "serving/line_limits.h"
#include "serving/media/media_file.h"
#include "serving/served_model.h"

namespace weir {

// One prompt to continue.
struct Task {
  Request request;
  std::vector<std::string> stops;
  // The rendered conversation that request.prompt came from. Without one, all generated text is content.
  std::optional<RenderedChat> chat;
  MediaList media;                   // for that conversation's markers
  DeclaredTools tools;               // those that a chat's reply may call
  bool skip_control_tokens = false;  // of text that is not chat
  LineLimits line_limits;            // likewise
  bool reports_progress = false;
};

struct ChatRequest {
  Conversation conversation;
  std::optional<bool> thinking;  // unset leaves it to the template
  Constraints constraints;
  std::vector<MediaFile> files;  // which the messages refer to with media_part()
};

// `usual_limit` is the door's own, for a model that has no default. -1 is no limit, here and in limit_reply().
Task new_task(const ServedModel& model, const CacheScope& scope = {}, int usual_limit = -1);
void limit_reply(Task& task, int max_tokens);

// These three throw RequestError. The first two may compile a grammar.
Task chat_task(const ServedModel& model, ChatRequest chat, Task task);
// For a task whose prompt the door gives as tokens.
Task raw_task(const ServedModel& model, Constraints constraints, Task task);
// Its tokens are those of the prompt, with a marker for each row of media. Its text has one for each file.
RenderedChat render_chat(const ServedModel& model, ChatRequest chat, const CacheScope& scope = {});

// Throws RequestError for defaults that would fail every request.
void check_defaults(const ServedModel& model);

}  // namespace weir
