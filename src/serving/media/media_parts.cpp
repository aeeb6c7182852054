#include "serving/media/media_parts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"

namespace weir {
namespace {

// Doors make every part of these types with media_part().
bool is_media_part(const Json& part) {
  const auto type = part.find("type");
  return type != part.end() && (*type == "image" || *type == "audio");
}

bool has_role(const Json& message, const char* role) {
  return message.is_object() && message.value("role", Json()) == role;
}

// Templates run parts together, and a note must stand apart.
void join_if_only_text(Json& content) {
  std::string text;
  for (const Json& part : content) {
    if (!part.is_object() || part.value("type", Json()) != "text" || !part.value("text", Json()).is_string()) return;
    const auto& line = part["text"].get_ref<const std::string&>();
    text += (text.empty() || line.empty() ? "" : "\n") + line;
  }
  content = std::move(text);
}

}  // namespace

Json media_part(MediaKind kind, size_t index) { return {{"type", name_of(kind)}, {"file", index}}; }

std::vector<MediaFile> settle_media_parts(Json& messages, const std::vector<MediaFile>& files, const Towers& towers) {
  if (files.empty()) return {};
  // The last message may be the start of the answer.
  const auto last_answer = std::find_if(messages.rbegin() + 1, messages.rend(),
                                        [](const Json& message) { return has_role(message, "assistant"); });
  const Json* const first_new = &*last_answer.base();
  std::vector<MediaFile> shown;
  for (Json& message : messages) {
    if (!message.contains("content") || !message["content"].is_array()) continue;
    const bool is_result = has_role(message, "tool");
    bool has_note = false;
    for (Json& part : message["content"]) {
      if (!is_media_part(part)) continue;
      const MediaFile& file = files.at(part.at("file").get<size_t>());
      const char* const article = file.kind == MediaKind::image ? "an image" : "audio";
      if (has_role(message, "system") || has_role(message, "developer"))
        throw RequestError("{}: a system message cannot hold {}", file.name, article);
      if (towers.of(file.kind) != nullptr && !has_role(message, "assistant")) {
        shown.push_back(file);
        continue;
      }
      if (has_role(message, "user") && &message >= first_new) {
        throw RequestError("{}: this model takes no {}{}", file.name,
                           file.kind == MediaKind::image ? "images" : "audio",
                           towers.vision || towers.audio
                               ? ""
                               : fmt::format("; if it has an mmproj file, give that to {}", option::kProjector));
      }
      part = {{"type", "text"},
              {"text", fmt::format("[{} not supported: {} {} here]", name_of(file.kind),
                                   is_result ? "the tool returned" : "the message had", article)}};
      has_note = true;
    }
    if (has_note) join_if_only_text(message["content"]);
  }
  if (shown.size() < files.size())
    logger().warn("the model cannot take {} of a conversation's files; notes stand in for them",
                  files.size() - shown.size());
  if (shown.size() > kMostMediaFiles)
    throw RequestError("{}: a request may hold at most {} images and sounds", shown[kMostMediaFiles].name,
                       kMostMediaFiles);
  return shown;
}

}  // namespace weir
