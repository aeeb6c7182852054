#pragma once

#include "server/served_model.h"

namespace weir {

// Owns all that a ServedModel refers to.
class LoadedModel {
 public:
  // An empty `chat_template` takes the checkpoint's. Throws LoadError.
  LoadedModel(const std::string& name, const EngineOptions& options, const std::filesystem::path& chat_template)
      : engine_(options),
        chat_template_(find_chat_template(engine_.checkpoint(), chat_template)),
        chat_(engine_.tokenizer(), chat_template_),
        constrainer_(engine_.tokenizer()),
        served_{.name = name,
                .engine = engine_,
                .chat = chat_,
                .chat_template = chat_template_,
                .constrainer = constrainer_,
                .sampling = engine_.sampling_defaults()} {}

  ServedModel& served() { return served_; }

 private:
  Engine engine_;
  std::optional<TemplateSource> chat_template_;
  ChatFormat chat_;
  Constrainer constrainer_;
  ServedModel served_;
};

}  // namespace weir
