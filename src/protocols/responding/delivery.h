// Runs a request's tasks and hands their events to its protocol, which answers whole or as a stream.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocols/api_error.h"
#include "protocols/responding/long_json.h"
#include "protocols/responding/telemetry.h"
#include "protocols/routes.h"
#include "serving/generation.h"
#include "serving/score_limit.h"

namespace weir {

// One response in one protocol. deliver() calls begin(), then add() for each event, then finish().
class Responder {
 public:
  // Reads the request's `stream`, and llama.cpp's `return_progress` and `timings_per_token`. A protocol of lines
  // streams by default.
  explicit Responder(const Call& call, Framing framing = Framing::events);
  virtual ~Responder() = default;

  // Runs each task `choices` times. Throws, having sent nothing, if they cannot start. A later failure ends the stream,
  // and is then thrown too.
  void deliver(std::vector<Task> tasks, size_t choices = 1);

 protected:
  const Call& call() const { return call_; }
  bool streamed() const { return streamed_; }

  // For the long arrays of the next event or of the whole response, such as those of scores.
  LongJson& arrays() { return arrays_; }

  void respond(const Json& whole);
  // These do nothing unless the response is streamed.
  void send_text(std::string_view data);
  void send_json(Json event, std::string_view name = {});
  void send_typed(const Json& event);  // the event is named after its `type`

 private:
  virtual void begin() = 0;
  virtual void add(const GenerationEvent& event) = 0;
  // Sends the last events of a stream, or the whole response.
  virtual void finish() = 0;

  // Breaks a stream's silence with an event that says nothing. A comment would not do: clients time out between events.
  virtual void keep_alive() = 0;
  // Sends such an event about one task, to carry its progress.
  virtual void send_chunk(size_t /*task*/) { keep_alive(); }
  // Sends the last events of a stream that has failed.
  virtual void fail(const ApiError& error) = 0;

  // Whether the scores of generated tokens stay in memory until the end.
  virtual bool keeps_scores() const { return !streamed_; }

  void relay(Generation& generation, ScoreLimit& limit);
  void postpone_ping();

  const Call& call_;
  const Framing framing_;
  const bool streamed_;
  Telemetry telemetry_;
  LongJson arrays_;
  Generation::Deadline ping_at_;
};

// Adds one outcome's counts and times to another's.
void accumulate(Outcome& total, const Outcome& outcome);

// As in llama.cpp.
Json timings_of(const Outcome& outcome);

std::string random_id(std::string_view prefix);

}  // namespace weir
