#include "server/http.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <thread>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "server/connection.h"
#include "server/memory_claim.h"

namespace weir {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr auto kCreditPerByte = std::chrono::milliseconds(1);  // so a body cannot trickle in for ever
constexpr auto kAcceptPause = std::chrono::milliseconds(100);
// A connection that has been idle for less may well have a request on its way.
constexpr auto kShortestIdleness = std::chrono::seconds(1);
constexpr size_t kChunkBytes = size_t{1} << 20;

class Exchange final : public HttpExchange {
 public:
  Exchange(Connection& connection, ClientRequest request, unsigned version, bool keep_alive)
      : connection_(connection), request_(std::move(request)), version_(version), keep_alive_(keep_alive) {}

  const ClientRequest& request() const override { return request_; }
  std::stop_token abandoned() const override { return connection_.abandoned(); }
  bool streaming() const override { return streaming_; }

  void add_header(std::string_view name, std::string_view value) override { headers_.emplace_back(name, value); }

  void respond(HttpResponse response) override {
    Message message = start_message(response.status, response.content_type);
    message.content_length(response.body.size());
    if (request_.method != "HEAD") message.body() = std::move(response.body);
    http::write(connection_, message, error_);
  }

  void respond_in_pieces(const TextSource& body) override {
    std::string held;
    pour(body, held);
    if (streaming_) return send_chunk(held);
    respond({.body = std::move(held)});
  }

  void respond_with_text(std::string text) override {
    respond({.body = std::move(text), .content_type = "text/plain; charset=utf-8"});
  }

  void start_events(Framing framing) override {
    framing_ = framing;
    start_stream(framing == Framing::events ? "text/event-stream" : "application/x-ndjson");
  }

  void send_event(std::string_view name, const TextSource& data) override {
    std::string held;
    if (framing_ == Framing::events) held = name.empty() ? "data: " : fmt::format("event: {}\ndata: ", name);
    pour(data, held);
    send_chunk(held += framing_ == Framing::events ? "\n\n" : "\n");
  }

  // Returns whether the connection can take another request.
  bool finish() {
    if (streaming_ && chunked()) send("0\r\n\r\n");
    return keep_alive_ && !error_ && !abandoned().stop_requested();
  }

 private:
  using Message = http::response<http::string_body>;

  // HTTP/1.0 has no chunks: its streams end with the connection.
  bool chunked() const { return version_ > 10; }

  Message start_message(int status, const std::string& content_type) const {
    Message message(static_cast<http::status>(status), version_);
    message.set(http::field::server, "weir");
    message.set(http::field::content_type, content_type);
    message.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : headers_) message.set(name, value);
    message.keep_alive(keep_alive_);
    return message;
  }

  void start_stream(const std::string& content_type) {
    streaming_ = true;
    keep_alive_ = keep_alive_ && chunked();
    Message message = start_message(200, content_type);
    message.set(http::field::cache_control, "no-cache");
    message.set("X-Accel-Buffering", "no");  // nginx would otherwise hold the events back
    message.chunked(chunked());
    http::response_serializer<http::string_body> serializer(std::as_const(message));
    http::write_header(connection_, serializer, error_);
  }

  // Adds the source's text to `held`, and sends that whenever it fills a chunk.
  void pour(const TextSource& source, std::string& held) {
    bool has_sent = false;
    try {
      source([&](std::string_view piece) {
        held += piece;
        if (held.size() < kChunkBytes) return;
        has_sent = true;
        if (!streaming_) start_stream(HttpResponse().content_type);
        send_chunk(held);
        held.clear();
        if (error_) throw CancelledError();
      });
    } catch (...) {
      // Nothing may follow half a text, least of all the mark of a proper end.
      if (has_sent) error_ = asio::error::operation_aborted;
      throw;
    }
  }

  void send_chunk(std::string_view bytes) {
    if (!chunked() || bytes.empty()) return send(bytes);
    send(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
  }

  void send(std::string_view bytes) {
    while (!bytes.empty() && !error_) bytes.remove_prefix(connection_.write_some(asio::buffer(bytes), error_));
  }

  Connection& connection_;
  ClientRequest request_;
  std::vector<std::pair<std::string, std::string>> headers_;
  unsigned version_;
  bool keep_alive_;
  bool streaming_ = false;
  Framing framing_ = Framing::events;
  error_code error_;
};

HttpResponse refuse_unreadable(std::string_view path, error_code error, const HttpOptions& options,
                               const HttpHandler& handler) {
  if (error == http::error::body_limit) {
    return handler.refusal(path, 413,
                           fmt::format("the request's body is over the limit of {} bytes", options.body_limit));
  }
  if (error == http::error::header_limit) {
    return handler.refusal(path, 431,
                           fmt::format("the request's header is over the limit of {} bytes", options.header_limit));
  }
  if (error == asio::error::timed_out)
    return handler.refusal(path, 408, "the rest of the request did not arrive in time");
  return handler.refusal(path, 400, fmt::format("the request is not valid HTTP/1.1: {}", error.message()));
}

// Returns whether the connection can take another request. `buffer` keeps what was read past this one.
bool serve_request(Connection& connection, boost::beast::flat_buffer& buffer, const HttpOptions& options,
                   HttpHandler& handler) {
  http::request_parser<http::string_body> parser;
  parser.body_limit(options.body_limit);
  parser.header_limit(static_cast<uint32_t>(options.header_limit));
  auto& message = parser.get();

  error_code error;
  connection.allow(options.patience);
  http::read_header(connection, buffer, parser, error);
  connection.allow(options.patience, kCreditPerByte);
  if (!error && message.version() > 10 && boost::beast::iequals(message[http::field::expect], "100-continue")) {
    http::write(connection, http::response<http::string_body>(http::status::continue_, message.version()), error);
  }
  const std::string target(message.target());
  const std::string path = target.substr(0, target.find('?'));
  try {
    if (!error && !parser.is_done()) {
      const MemoryClaim claim(parser.content_length().value_or(0));
      http::read(connection, buffer, parser, error);
    }
  } catch (const OutOfMemoryError& failure) {
    Exchange(connection, {}, 11, false).respond(handler.refusal(path, 503, failure.what()));
    return false;
  }
  if (error) {
    if (parser.got_some())
      Exchange(connection, {}, 11, false).respond(refuse_unreadable(path, error, options, handler));
    return false;
  }

  ClientRequest request{.method = std::string(message.method_string()),
                        .path = path,
                        .body = std::move(message.body()),
                        .query = target.substr(std::min(target.size(), path.size() + 1))};
  for (const auto& field : message) request.headers.emplace(ascii_lower(field.name_string()), field.value());
  Exchange exchange(connection, std::move(request), message.version(), message.keep_alive());
  const CancellationScope scope(exchange.abandoned());
  handler.handle(exchange);
  return exchange.finish();
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(HttpOptions options, HttpHandler& handler) : options_(std::move(options)), handler_(handler) {
    try {
      listen();
    } catch (const boost::system::system_error& failure) {
      throw Error("cannot listen on {} port {}: {}", options_.host, options_.port, failure.code().message());
    }
    accept();
    network_ = std::thread([this] { context_.run(); });
  }

  ~Listener() {
    asio::post(context_, [this] { stop(); });
    network_.join();
  }

  const tcp::endpoint& endpoint() const { return endpoint_; }

 private:
  void listen() {
    const auto found = tcp::resolver(context_).resolve(options_.host, std::to_string(options_.port),
                                                       tcp::resolver::passive | tcp::resolver::numeric_service);
    // A name such as localhost has both kinds of address, and more clients try the IPv4 one.
    const auto ipv4 =
        std::find_if(found.begin(), found.end(), [](const auto& entry) { return entry.endpoint().address().is_v4(); });
    acceptor_ = tcp::acceptor(context_, (ipv4 == found.end() ? found.begin() : ipv4)->endpoint());
    endpoint_ = acceptor_.local_endpoint();
  }

  void accept() {
    if (accepting_ || !acceptor_.is_open()) return;
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      accepting_ = false;
      if (!acceptor_.is_open()) return;
      try {
        if (error) throw boost::system::system_error(error);
        socket.set_option(tcp::no_delay(true), error);
        newcomer_ = std::make_shared<Connection>(std::move(socket), options_.patience);
      } catch (const std::exception& failure) {
        return put_off(failure);
      }
      admit();
    });
    accepting_ = true;
  }

  // Serves the newcomer if there is room, and then listens for the next.
  void admit() try {
    if (newcomer_ && threads_.size() >= options_.connection_limit) return make_way();
    if (newcomer_) start_newcomer();
    accept();
  } catch (const std::exception& failure) {
    put_off(failure);
  }

  // Out of descriptors, threads or memory, which trying again at once would not mend.
  void put_off(const std::exception& failure) {
    logger().warn("cannot accept a connection: {}", failure.what());
    make_way();
  }

  // Closes the connection that has been idle longest, if any has been for long enough, and tries again soon.
  void make_way() {
    Connection* idlest = nullptr;
    Connection::Clock::time_point earliest = Connection::Clock::now() - kShortestIdleness;
    for (const auto& [connection, thread] : threads_) {
      if (const auto since = connection->idle_since(); since && *since < earliest) {
        idlest = connection.get();
        earliest = *since;
      }
    }
    if (idlest != nullptr) idlest->close();
    timer_.expires_after(kAcceptPause);
    timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) admit();
    });
  }

  void start_newcomer() {
    const std::shared_ptr<Connection> connection = newcomer_;
    std::thread& thread = threads_[connection];  // first, since a running thread cannot be dropped
    try {
      thread = std::thread([this, connection, work = asio::make_work_guard(context_)] {
        serve(*connection);
        asio::post(context_, [this, connection] { retire(connection); });
      });
    } catch (...) {
      threads_.erase(connection);
      throw;
    }
    newcomer_.reset();
    connection->read_ahead();
  }

  void serve(Connection& connection) {
    try {
      boost::beast::flat_buffer buffer;
      buffer.reserve(Connection::kReadAhead);  // Beast would otherwise read 512 bytes at a time
      while (serve_request(connection, buffer, options_, handler_)) {
      }
      connection.linger();
    } catch (const std::exception& failure) {
      logger().error("a connection failed: {}", failure.what());
    }
  }

  void retire(const std::shared_ptr<Connection>& connection) {
    connection->close();
    threads_.extract(connection).mapped().join();
    if (threads_.empty() && !acceptor_.is_open()) timer_.cancel();
    admit();
  }

  void stop() {
    error_code ignored;
    acceptor_.close(ignored);
    newcomer_.reset();
    if (threads_.empty()) return;
    for (const auto& entry : threads_) entry.first->abandon();
    timer_.expires_after(Connection::kFarewell);
    timer_.async_wait([this](error_code) {
      for (const auto& entry : threads_) entry.first->close();
    });
  }

  const HttpOptions options_;
  HttpHandler& handler_;
  asio::io_context context_;
  tcp::acceptor acceptor_{context_};
  asio::steady_timer timer_{context_};
  tcp::endpoint endpoint_;
  bool accepting_ = false;
  std::shared_ptr<Connection> newcomer_;  // accepted, but not yet served
  std::map<std::shared_ptr<Connection>, std::thread> threads_;
  std::thread network_;
};

HttpServer::HttpServer(const HttpOptions& options, HttpHandler& handler)
    : listener_(std::make_unique<Listener>(options, handler)) {}

HttpServer::~HttpServer() = default;

bool HttpServer::is_on_loopback() const { return listener_->endpoint().address().is_loopback(); }

std::string HttpServer::url() const {
  const auto address = listener_->endpoint().address();
  const std::string host = address.is_v6() ? fmt::format("[{}]", address.to_string()) : address.to_string();
  return fmt::format("http://{}:{}", host, listener_->endpoint().port());
}

}  // namespace weir
