#include "cli/terminal/saved_chat.h"

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/os/files.h"
#include "base/os/mapped_file.h"
#include "protocols/responding/delivery.h"

namespace weir {
namespace {

constexpr std::string_view kChatFormat = "weirchat";
constexpr int kChatVersion = 1;

Json describe_turn(const Turn& turn) {
  Json files = Json::array();
  for (const InputFile& file : turn.question.files) {
    files.push_back({{"name", file.name},
                     {"kind", name_of(file.media.value_or(MediaKind::image))},
                     {"data", encode_base64(file.bytes)}});
  }
  return {{"question", turn.question.text},
          {"files", files},
          {"thought", turn.reply.reasoning},
          {"answer", turn.reply.content}};
}

Turn read_turn(const Field& saved) {
  Turn turn{Question{saved["question"].string()}, Reply{saved["thought"].string_or(""), saved["answer"].string()}};
  for (const Field& file : saved["files"].elements()) {
    turn.question.files.push_back({file["name"].string(),
                                   file["kind"].is(name_of(MediaKind::audio)) ? MediaKind::audio : MediaKind::image,
                                   decode_base64(file["data"].string())});
  }
  return turn;
}

}  // namespace

void save_chat(const SavedChat& chat, const std::filesystem::path& path) {
  if (std::error_code absent; exists(path, absent)) {
    try {
      load_chat(path);
    } catch (const Error&) {
      throw RequestError("{} exists, and is no conversation to replace", path.string());
    }
  }
  Json saved = {{"format", kChatFormat}, {"version", kChatVersion}, {"system", chat.system}, {"turns", Json::array()}};
  if (chat.thinking) saved["thinking"] = *chat.thinking;
  for (const Turn& turn : chat.turns) saved["turns"].push_back(describe_turn(turn));
  const std::string text = to_wire(saved) + '\n';
  const std::filesystem::path unfinished = path.string() + random_id(".");
  try {
    write_private_file(unfinished, {std::as_bytes(std::span(text))});
    rename(unfinished, path);
  } catch (const std::system_error& error) {
    std::error_code absent;
    remove(unfinished, absent);
    throw Error("cannot write {}: {}", path.string(), error.code().message());
  }
}

SavedChat load_chat(const std::filesystem::path& path) {
  const Json json = parse_json(MappedFile(path).text(), path.string(), kDeepestJson);
  try {
    const Field saved(json);
    if (!json.is_object() || !saved["format"].is(kChatFormat)) throw RequestError("it is no conversation of /save");
    if (saved["version"].count(1) > kChatVersion) throw RequestError("a later release of weir wrote it");
    SavedChat chat{saved["system"].string_or("")};
    if (const Field thinking = saved["thinking"]) chat.thinking = thinking.boolean_or(false);
    for (const Field& turn : saved["turns"].elements()) chat.turns.push_back(read_turn(turn));
    return chat;
  } catch (const std::runtime_error& error) {
    throw RequestError("{}: {}", path.string(), error.what());
  }
}

}  // namespace weir
