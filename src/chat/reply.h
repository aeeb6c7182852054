// Turns the bytes that a model generates into the parts of its reply.
//
// - Every byte goes to an event or belongs to a complete marker, until a stop string ends the reply.
// - Bytes are held only while they can still become a marker, a stop string or a whole character.
// - However the stream is cut into pieces, the events add up to the same reply.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

struct Dialect;

struct ReplyEvent {
  enum class Kind { reasoning, content };

  Kind kind;
  std::string text;  // valid UTF-8, never empty

  bool operator==(const ReplyEvent&) const = default;
};

// A whole reply: the sum of its events.
struct Reply {
  std::string reasoning;
  std::string content;

  void add(const std::vector<ReplyEvent>& events);

  bool operator==(const Reply&) const = default;
};

struct ReplyOptions {
  // Matched in the answer only. See StopMatcher for what is refused.
  std::vector<std::string> stops;
};

// Routes one reply. ChatFormat::router() makes it.
class ReplyRouter {
 public:
  // `state` is one of the dialect's states. The dialect must outlive the router.
  ReplyRouter(const Dialect& dialect, int state, const ReplyOptions& options);
  ReplyRouter(ReplyRouter&&) noexcept;
  ReplyRouter& operator=(ReplyRouter&&) noexcept;
  ~ReplyRouter();

  // Takes the bytes of the next token, control tokens spelled out. The token that ends generation is not pushed.
  std::vector<ReplyEvent> push(std::string_view bytes);

  // Delivers what is still held. Call it once, however generation ended.
  std::vector<ReplyEvent> finish();

  // The stop string that ended the answer. From then on push() and finish() yield nothing.
  const std::optional<std::string>& stop() const;

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace weir
