// llama.cpp's /props and /slots.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "chat/dialects/dialect.h"
#include "formats/checkpoint.h"
#include "protocols/llama_cpp/llama_cpp.h"
#include "protocols/routes.h"
#include "serving/task.h"

namespace weir {
namespace {

Json describe_running(const RunningRequest& request) {
  const Progress& prompt = request.prompt;
  const Json next = {
      {"has_next_token", true}, {"n_remain", request.remaining_tokens}, {"n_decoded", request.generated_tokens}};
  return {{"n_prompt_tokens", prompt.total},
          {"n_prompt_tokens_processed", prompt.processed - prompt.cached},
          {"n_prompt_tokens_cache", prompt.cached},
          {"next_token", Json::array({next})}};
}

}  // namespace

void serve_props(const Call& call) {
  const ServedModel& model = call.model;
  const Engine& engine = model.engine;
  const bool calls_tools = static_cast<bool>(model.chat.dialect().calls);
  const Json props = {
      {"default_generation_settings",
       {{"params", describe_settings(new_task(model).request)}, {"n_ctx", engine.facts().context}}},
      {"total_slots", engine.activity().places},
      {"model_alias", model.name},
      {"model_path", std::filesystem::path(engine.checkpoint().source()).filename().string()},
      {"modalities",
       {{"vision", model.takes(MediaKind::image)}, {"video", false}, {"audio", model.takes(MediaKind::audio)}}},
      {"endpoint_slots", true},
      {"endpoint_props", false},
      {"endpoint_metrics", true},
      {"chat_template", model.chat_template ? model.chat_template->text : ""},
      {"chat_template_caps", {{"supports_tools", calls_tools}, {"supports_tool_calls", calls_tools}}},
      {"bos_token", engine.tokenizer().bos_text()},
      {"eos_token", engine.tokenizer().eos_text()},
      {"build_info", "weir"},
      {"is_sleeping", false}};
  call.respond(props);
}

void serve_slots(const Call& call) {
  const Activity activity = call.model.engine.activity();
  Json slots = Json::array();
  for (int place = 0; place < activity.places; ++place) {
    const bool is_taken = place < std::ssize(activity.requests);
    Json slot = {{"id", place}, {"n_ctx", call.model.engine.facts().context}, {"is_processing", is_taken}};
    // A prompt's length, and how much of it was cached, tell of its text.
    if (is_taken && activity.requests[place].scope == call.scope)
      slot.update(describe_running(activity.requests[place]));
    slots.push_back(std::move(slot));
  }
  call.respond(slots);
}

}  // namespace weir
