#pragma once

#include "cli/commands.h"
#include "cli/model_source.h"
#include "server/served_model.h"

namespace weir {

// Everything that the flags ask to be loaded.
class LoadedModel {
 public:
  // `alias` replaces the model's name unless it is empty. Throws LoadError or RequestError.
  LoadedModel(const ModelFlags& model, const SamplingFlags& sampling, const std::string& alias = {});

  const ServedModel& served() const { return served_; }

 private:
  ModelSource source_;
  Engine engine_;
  std::optional<TemplateSource> chat_template_;
  ChatFormat chat_;
  Constrainer constrainer_;
  ServedModel served_;
};

}  // namespace weir
