// The routes that take a JSON body, one file for each protocol. A route answers through the exchange, or throws.
#pragma once

#include <chrono>

#include "server/fields.h"
#include "server/http.h"
#include "server/served_model.h"

namespace weir {

struct Call {
  HttpExchange& exchange;
  const ServedModel& model;
  Field body;
  std::chrono::milliseconds ping_interval;  // the longest silence in a stream
};

void serve_completions(const Call& call);
void serve_chat_completions(const Call& call);
void serve_tokenize(const Call& call);
void serve_detokenize(const Call& call);

// Renders a request in the shape of Chat Completions.
Prompt render_chat_request(const Call& call);

}  // namespace weir
