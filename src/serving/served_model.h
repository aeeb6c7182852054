#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "chat/chat_format.h"
#include "chat/constraints/constraints.h"
#include "engine/loading/find_model.h"
#include "formats/checkpoint.h"
#include "serving/media/media_store.h"
#include "serving/statistics.h"

namespace weir {

// For what a request leaves out.
struct ReplyDefaults {
  Sampling sampling;
  std::optional<int> max_tokens;  // -1 is no limit
  std::vector<std::string> stops;
  bool ignore_eos = false;
  bool strict_format = false;
  std::optional<bool> thinking;
  std::optional<int> thinking_budget;
  Json template_arguments = Json::object();
  // The form of an answer: GBNF, or a JSON schema as text. At most one is not empty.
  std::string grammar;
  std::string json_schema;
};

// The template is the text, or else the file, or else the checkpoint's.
struct TemplateChoice {
  std::filesystem::path file;
  std::string text;

  // Throws LoadError.
  std::optional<TemplateSource> find(const Checkpoint& checkpoint) const {
    if (text.empty()) return find_chat_template(checkpoint, file);
    return TemplateSource{text, fmt::format("{}", option::kTemplateText)};
  }
};

// A loaded model, with all that it takes to converse with it. Any number of threads may use a constant one.
struct ServedModel {
  // As Engine takes them.
  ServedModel(Machine& machine, Checkpoint checkpoint, const ModelSource& source, const TemplateChoice& choice,
              ParkedState* parked)
      : name(source.name),
        engine(machine, std::move(checkpoint), source.engine, parked),
        chat_template(choice.find(engine.checkpoint())),
        defaults{.sampling = sampling_defaults(engine, source.extras)} {}

  bool takes(MediaKind kind) const { return engine.towers().of(kind) != nullptr; }

  std::string name;
  mutable StatisticsKeeper statistics;  // outlives the engine, which reports to it to the last
  const Engine engine;
  const std::optional<TemplateSource> chat_template;
  const ChatFormat chat{engine.tokenizer(), chat_template, {mention(MediaKind::image), mention(MediaKind::audio)}};
  const Constrainer constrainer{engine.tokenizer()};
  ReplyDefaults defaults;
  std::vector<std::string> media_domains;  // the hosts that URLs in requests may name
  mutable MediaStore media_store{std::min(engine.facts().cache_bytes / 4, kLargestMediaStore)};

 private:
  static constexpr size_t kLargestMediaStore = size_t{256} << 20;

  std::string mention(MediaKind kind) const { return takes(kind) ? engine.towers().of(kind)->mention : ""; }
};

}  // namespace weir
