// How one model converses: its template turns messages into a prompt, and its dialect routes the reply.
//
//   const RenderedChat prompt = format.render(conversation);
//   ReplyRouter router = format.router(prompt, {.stops = stops});
//   for each generated token but the one that ends generation: send(router.push(its bytes))
//   send(router.finish(why generation ended))
//
// Any number of threads may use one ChatFormat.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply/reply.h"
#include "text/token.h"

namespace weir {

struct Checkpoint;
class Tokenizer;
struct Conversation;

struct TemplateSource {
  std::string text;
  std::string path;  // the file that errors name
};

// The template in `file` unless that is empty, else the checkpoint's, if it has one.
// Throws LoadError.
std::optional<TemplateSource> find_chat_template(const Checkpoint& checkpoint, const std::filesystem::path& file = {});

// What a prompt has in the place of a file, with special tokens. Empty for a kind that the model does not take.
struct MediaMentions {
  std::string image;
  std::string audio;
};

struct RenderedChat {
  std::string text;           // as the template wrote it
  std::vector<Token> tokens;  // under the BOS rule; the caller's text never becomes an added token
  int reply_state = 0;        // the dialect's state at the end of the text
  std::shared_ptr<const Conversation> conversation;  // what it was rendered from
  std::string begun;                                 // the text of the last message, if the reply continues it
};

class ChatFormat {
 public:
  // Throws LoadError if the template does not parse. A model without one loads, and render() then says what is missing.
  // The tokenizer must outlive this object.
  ChatFormat(const Tokenizer& tokenizer, const std::optional<TemplateSource>& source, MediaMentions mentions = {});
  ChatFormat(ChatFormat&&) noexcept;
  ~ChatFormat();

  bool has_template() const;

  const Dialect& dialect() const;

  // Throws RequestError if the conversation is malformed, the template refuses it, or there is no template.
  RenderedChat render(const Conversation& conversation) const;

  // Throws RequestError for bad options.
  ReplyRouter router(const RenderedChat& prompt, const ReplyOptions& options = {}) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace weir
