#include "serving/media/transcription.h"

#include "serving/media/preparation.h"

namespace weir {
namespace {

std::string instruction_for(const TranscriptionRequest& request) {
  std::string text = "Transcribe the following speech in the language that it is spoken in.";
  if (!request.language.empty()) text += fmt::format(" That language is {}.", request.language);
  if (!request.context.empty()) text += fmt::format(" For names and style, this came before it: {}\n", request.context);
  return text + " Write only the transcription, on one line, with numbers as digits.";
}

}  // namespace

Transcription plan_transcription(const ServedModel& model, const TranscriptionRequest& request, const Task& settings) {
  if (!model.engine.towers().audio) throw RequestError("this model takes no audio");
  Conversation conversation{.template_arguments = {{"enable_thinking", false}}};
  const Json parts = Json::array({{{"type", "text"}, {"text", instruction_for(request)}}, {{"type", "audio"}}});
  conversation.messages = Json::array({{{"role", "user"}, {"content", parts}}});
  RenderedChat chat = model.chat.render(conversation);
  chat.conversation.reset();  // no next turn to prepare

  const auto sound = MediaPreparation(model, settings.request.scope, {request.file}).finish().front();
  Transcription transcription;
  size_t samples = 0;
  for (const PreparedMedia::Piece& piece : sound->pieces) {
    const PreparedMedia alone{sound->marker, {{sound->pieces.front().before, piece.span}}, sound->after};
    Task& task = transcription.tasks.emplace_back(settings);
    task.chat = chat;
    task.request.prompt = expand_markers(chat.tokens, {std::make_shared<const PreparedMedia>(alone)});
    samples += piece.samples;
    transcription.ends.push_back(static_cast<double>(samples) / kSampleRate);
  }
  return transcription;
}

}  // namespace weir
