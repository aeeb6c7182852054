#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

namespace weir {

// A text that may be too long to hold: a source gives it to a sink, piece by piece.
using TextSink = std::function<void(std::string_view)>;
using TextSource = std::function<void(const TextSink&)>;

// Server-sent events, or a JSON text on each line.
enum class Framing { events, lines };

// The way back to a client. A route responds once, or calls start_events() and then sends any number of events. All
// return when the text is on its way, or when the client turns out to be gone.
class Channel {
 public:
  virtual ~Channel() = default;

  // Stopped when the client hangs up or stops reading, and when the server shuts down.
  virtual std::stop_token abandoned() const = 0;
  // A long text is sent while it is being made, so the sink throws CancelledError if the client is gone, and a source
  // that throws may cut the client off.
  virtual void respond_in_pieces(const TextSource& json) = 0;
  virtual void respond_with_text(std::string text) = 0;
  // The stream ends when the route returns.
  virtual void start_events(Framing framing) = 0;
  // `data` is one line. `name` may be empty.
  virtual void send_event(std::string_view name, const TextSource& data) = 0;
};

}  // namespace weir
