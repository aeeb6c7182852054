// HTTP/1.1 with streams of events. It knows no route.
//
// Each connection has a thread of its own, so a handler is plain blocking code, and a slow client holds up nobody else.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "protocols/channel.h"

namespace weir {

struct ClientRequest {
  std::string method;
  std::string path;                                         // without the query
  std::map<std::string, std::string, std::less<>> headers;  // by names in lower case
  std::string body;
  std::string query;

  // Empty if there is none.
  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
};

// One request and the way back to its client.
class HttpExchange : public Channel {
 public:
  virtual const ClientRequest& request() const = 0;

  // For the response or the stream that follows.
  virtual void add_header(std::string_view name, std::string_view value) = 0;

  virtual void respond(HttpResponse response) = 0;

  // Whether the header of a stream, or of a long response, has gone out.
  virtual bool streaming() const = 0;
};

// Called on many threads at once, each in a CancellationScope of its exchange.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  virtual void handle(HttpExchange& exchange) = 0;

  // The answer to something that did not get as far as being a request. `path` is empty if it is not known.
  virtual HttpResponse refusal(std::string_view path, int status, const std::string& message) const = 0;
};

struct HttpOptions {
  std::string host = "127.0.0.1";
  int port = 8080;  // 0 takes any free one
  size_t body_limit = size_t{256} << 20;
  size_t header_limit = size_t{32} << 10;
  size_t connection_limit = 512;  // a further one takes the place of an idle one, or else waits
  // For all of a request's header, for each piece of the response, and for a body to fall behind 1 KiB a second.
  std::chrono::milliseconds patience = std::chrono::seconds(120);
};

// Serves from construction to destruction, which abandons open exchanges and waits for their handlers.
class HttpServer {
 public:
  // Throws Error if the address cannot be had.
  HttpServer(const HttpOptions& options, HttpHandler& handler);
  ~HttpServer();

  std::string url() const;
  bool is_on_loopback() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace weir
