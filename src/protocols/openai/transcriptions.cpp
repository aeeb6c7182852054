// /v1/audio/transcriptions
#include <boost/algorithm/string/trim.hpp>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/utf8.h"
#include "protocols/responding/delivery.h"
#include "serving/media/transcription.h"

namespace weir {
namespace {

// Half a minute of quick speech takes a third of this, so only a loop gets here.
constexpr int kMostTokensOfPiece = 1024;

class TranscriptionResponder final : public Responder {
 public:
  TranscriptionResponder(const Call& call, std::string format, std::vector<double> ends)
      : Responder(call), format_(std::move(format)), ends_(std::move(ends)), pieces_(ends_.size()) {}

 private:
  struct Piece {
    std::string text;
    bool is_over = false;
  };

  void begin() override {}

  void add(const GenerationEvent& event) override {
    Piece& piece = pieces_[event.task];
    for (const ReplyEvent& part : event.parts)
      if (part.kind == ReplyEvent::Kind::content) piece.text += part.text;
    if (!event.outcome) return;
    if (event.outcome->reason == FinishReason::length)
      logger().warn("the transcription up to second {:.0f} met its limit of tokens", ends_[event.task]);
    accumulate(total_, *event.outcome);
    boost::trim(piece.text, std::locale::classic());
    piece.is_over = true;
    // The pieces run at once, and are told in order.
    for (; told_ < pieces_.size() && pieces_[told_].is_over; ++told_) {
      if (pieces_[told_].text.empty()) continue;
      const std::string added = (text_.empty() ? "" : " ") + pieces_[told_].text;
      text_ += added;
      send_delta(added);
    }
  }

  void finish() override {
    const Json usage = {{"type", "tokens"},
                        {"input_tokens", total_.prompt_tokens},
                        {"output_tokens", total_.generated_tokens},
                        {"total_tokens", total_.prompt_tokens + total_.generated_tokens}};
    if (streamed()) return send_json({{"type", "transcript.text.done"}, {"text", text_}, {"usage", usage}});
    if (format_ == "text") return call().channel.respond_with_text(text_ + "\n");
    if (format_ == "json") return respond({{"text", text_}, {"usage", usage}});
    Json segments = Json::array();
    for (size_t index = 0; index < pieces_.size(); ++index) {
      segments.push_back({{"id", index},
                          {"start", index == 0 ? 0 : ends_[index - 1]},
                          {"end", ends_[index]},
                          {"text", pieces_[index].text}});
    }
    respond({{"task", "transcribe"},
             {"language", call().body["language"].string_or("")},
             {"duration", ends_.back()},
             {"text", text_},
             {"segments", segments}});
  }

  void send_delta(const std::string& text) { send_json({{"type", "transcript.text.delta"}, {"delta", text}}); }
  void keep_alive() override { send_delta(""); }
  void fail(const ApiError& error) override { send_json(error.for_openai()); }

  const std::string format_;
  const std::vector<double> ends_;
  std::vector<Piece> pieces_;
  size_t told_ = 0;
  std::string text_;
  Outcome total_;
};

}  // namespace

void serve_transcription(const Call& form) {
  // A form has only strings.
  Json fields = form.body.json();
  for (const char* name : {"stream", "temperature", "seed", "max_tokens"}) {
    if (!fields.contains(name)) continue;
    const std::string text = ascii_lower(fields[name].get<std::string>());
    if (text.find_first_of("[{") == std::string::npos && Json::accept(text)) fields[name] = Json::parse(text);
  }
  Call call = form;
  call.body = Field(fields);
  const Field format = call.body["response_format"];
  if (format && !format.is("json") && !format.is("text") && !format.is("verbose_json"))
    format.refuse(R"("json", "text" or "verbose_json")");
  refuse_unsupported(call.body, {{"timestamp_granularities[]", R"("segment")"}, {"include[]"}});

  Task settings = new_task(call.model, call.scope, kMostTokensOfPiece);
  const Field temperature = call.body["temperature"];
  settings.request.sampling.temperature = temperature ? temperature.number(0, 2) : 0;
  if (const Field seed = call.body["seed"]) settings.request.sampling.seed = seed.count(0);
  if (const Field limit = call.body["max_tokens"]) limit_reply(settings, limit.count(1));
  Transcription transcription =
      plan_transcription(call.model,
                         {.file = MediaFile{MediaKind::audio, "file", MediaEncoding::bytes, call.upload},
                          .language = call.body["language"].string_or(""),
                          .context = call.body["prompt"].string_or("")},
                         settings);
  TranscriptionResponder(call, format.string_or("json"), std::move(transcription.ends))
      .deliver(std::move(transcription.tasks));
}

}  // namespace weir
