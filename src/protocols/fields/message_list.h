// Builds Conversation::messages for the protocols that send a turn as a run of blocks or items.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "protocols/fields/media_fields.h"

namespace weir {

struct ChatRequest;

class MessageList {
 public:
  // `content` is a string or an array of parts.
  void add(std::string_view role, Json content);
  void add_result(const std::string& call_id, Json content);

  // These add to the last message if that is the assistant's.
  void add_thought(std::string_view text);
  void add_answer(std::string_view text);
  void add_call(const std::string& id, const std::string& name, Json arguments);

  // As read_media_part().
  std::optional<Json> media_part(const Field& part) { return read_media_part(part, files_); }
  // For a part of a tool's result that is not text. Refusing one would end an agent's run, so a note may stand in.
  Json result_part(const Field& part);

  void move_to(ChatRequest& chat);

 private:
  Json& assistant_message();

  Json messages_ = Json::array();
  std::vector<MediaFile> files_;
};

// A user's message, whose paragraphs may have files between them.
class MixedContent {
 public:
  void add_paragraph(std::string_view paragraph);
  void add_part(Json part);
  bool is_empty() const { return text_.empty() && parts_.empty(); }
  // A string, unless there is a file.
  Json take();

 private:
  std::string text_;  // since the last file
  Json parts_ = Json::array();
};

// Leaves a blank line between two texts that are not empty.
void append_paragraph(std::string& text, std::string_view paragraph);

Json text_part(std::string_view text);

}  // namespace weir
