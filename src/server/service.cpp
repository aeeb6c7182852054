#include "server/service.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/pinned.h"
#include "formats/hub/http.h"
#include "protocols/api_error.h"
#include "protocols/form.h"
#include "protocols/routes.h"
#include "server/memory_claim.h"
#include "server/metrics.h"
#include "server/web/page.h"

namespace weir {
namespace {

// The server answers these two itself.
constexpr Route kHealth{"GET"};
constexpr Route kMetrics{"GET"};

const Route& route_of(const std::string& path) {
  if (path == "/health" || path == "/v1/health") return kHealth;
  return path == "/metrics" ? kMetrics : find_route(path);
}

HttpResponse error_response(std::string_view path, const ApiError& error) {
  return {.status = error.status, .body = to_wire(describe_error(path, error))};
}

void report_failure(HttpExchange& exchange, const ApiError& error) {
  const std::string& path = exchange.request().path;
  // These messages may quote what the client sent.
  const bool is_private = error.status == 400 && error.code != "context_length_exceeded";
  const std::string cause =
      is_private && !logger().should_log(spdlog::level::debug)
          ? fmt::format("{}; {} logs the message", error.code.empty() ? "refused" : error.code, option::kVerbose)
          : to_log(error.what());
  logger().log(error.status == 500 ? spdlog::level::err : spdlog::level::info, "{}: status {}, {}", to_log(path),
               error.status, cause);
  // A stream has been told by its Responder.
  if (!exchange.streaming()) exchange.respond(error_response(path, error));
}

void require_method(HttpExchange& exchange, std::string_view method) {
  const ClientRequest& request = exchange.request();
  if ((request.method == "HEAD" ? "GET" : std::string_view(request.method)) == method) return;
  exchange.add_header("Allow", method);
  throw ApiError(405, fmt::format("{} takes {}, not {}", request.path, method, request.method));
}

// As llama.cpp's router takes it.
std::string model_in_query(const std::string& query) {
  constexpr std::string_view kKey = "&model=";
  const size_t start = ('&' + query).find(kKey);
  if (start == std::string::npos) return {};
  std::string value = query.substr(start + kKey.size() - 1);
  value.erase(std::min(value.size(), value.find('&')));
  std::ranges::replace(value, '+', ' ');
  return unescape_url(value);
}

class Counted : Pinned {
 public:
  explicit Counted(std::atomic<int>& count) : count_(count) { ++count_; }
  ~Counted() { --count_; }

 private:
  std::atomic<int>& count_;
};

}  // namespace

void Service::handle(HttpExchange& exchange) {
  // Counted before `is_closed_` is read, so that whoever closes the service sees every request that got in.
  const Counted counted(unanswered_);
  try {
    route(exchange);
  } catch (const std::exception& failure) {
    report_failure(exchange, ApiError::from(failure));
  }
}

void Service::route(HttpExchange& exchange) const {
  const ClientRequest& request = exchange.request();
  access_.check_source(exchange);
  // A browser asks this before it sends a key.
  if (request.method == "OPTIONS") return exchange.respond({.content_type = "text/plain"});
  if (const PageFile* file = access_.hides_page() ? nullptr : find_page_file(request.path)) {
    require_method(exchange, "GET");
    return serve_page_file(exchange, *file);
  }
  const Route& route = route_of(request.path);
  const Digest key = &route == &kHealth ? Digest() : access_.check_key(exchange);
  require_method(exchange, route.method);
  if (route.path == "/slots" && access_.hides_slots())
    throw ApiError(501, fmt::format("/slots is switched off by {}", option::kHiddenSlots), "not_supported");
  Catalog* const catalog = catalog_;
  if (!catalog) return exchange.respond(refusal(request.path, 503, "the model is still loading"));
  if (is_closed_) throw UnavailableError("the server is stopping");
  if (route.changes_files) access_.check_owner(request, is_on_loopback_);
  if (&route == &kMetrics) {
    std::string metrics = expose_metrics(catalog->residents());
    return exchange.respond({.body = std::move(metrics), .content_type = "text/plain; version=0.0.4; charset=utf-8"});
  }
  if (&route == &kHealth) {
    for (const ResidentModel& resident : catalog->residents()) resident.model->check_health();
    return exchange.respond({.body = R"({"status":"ok"})"});
  }

  const bool is_form = route.body == BodyKind::form;
  const MemoryClaim claim(is_form ? request.body.size() : working_memory_of(request.body));
  Form form = is_form ? parse_form(request.header("content-type"), request.body) : Form();
  const Json body = route.method != "GET" && !is_form ? parse_request_body(request.body) : std::move(form.fields);
  const Field name = Field(body)["model"];
  serve_route(route, {.channel = exchange,
                      .path = request.path,
                      .body = Field(body),
                      .catalog = *catalog,
                      .model_name = name.is_string() ? name.string() : model_in_query(request.query),
                      .ping_interval = ping_interval_,
                      .scope = {key, read_cache_salt(Field(body))},
                      .upload = form.file});
}

HttpResponse Service::refusal(std::string_view path, int status, const std::string& message) const {
  return error_response(path, ApiError(status, message));
}

}  // namespace weir
