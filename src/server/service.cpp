#include "server/service.h"

#include <spdlog/spdlog.h>

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "server/openai.h"

namespace weir {
namespace {

Json describe_model(const ServedModel& model) {
  static const std::time_t created = std::time(nullptr);
  const EngineFacts& facts = model.engine.facts();
  // vLLM's clients read the context from max_model_len, and llama.cpp's from meta.
  return {{"id", model.name},
          {"object", "model"},
          {"created", created},
          {"owned_by", "weir"},
          {"max_model_len", facts.context},
          {"meta", {{"n_ctx", facts.context}, {"n_ctx_train", facts.trained_context}, {"n_vocab", facts.vocabulary}}}};
}

void serve_health(const Call& call) { call.exchange.respond({.body = R"({"status":"ok"})"}); }

void serve_model(const Call& call) { call.exchange.respond({.body = to_wire(describe_model(call.model))}); }

void serve_models(const Call& call) {
  call.exchange.respond({.body = to_wire({{"object", "list"}, {"data", Json::array({describe_model(call.model)})}})});
}

struct HttpRoute {
  std::string_view method;
  std::string_view path;  // one that ends in a slash stands for all below it
  void (*serve)(const Call&);
};

constexpr std::array kHttpRoutes = {
    HttpRoute{"GET", "/health", serve_health},
    HttpRoute{"GET", "/v1/models", serve_models},
    HttpRoute{"GET", "/v1/models/", serve_model},
    HttpRoute{"POST", "/v1/completions", serve_completions},
    HttpRoute{"POST", "/v1/chat/completions", serve_chat_completions},
    HttpRoute{"POST", "/tokenize", serve_tokenize},
    HttpRoute{"POST", "/detokenize", serve_detokenize},
};

const HttpRoute& find_route(const std::string& path) {
  for (const HttpRoute& route : kHttpRoutes) {
    if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) return route;
  }
  throw ApiError(404, fmt::format("there is no route {}", path), "not_found");
}

void report_failure(HttpExchange& exchange, const ApiError& error) {
  const auto level = error.status == 500 ? spdlog::level::err : spdlog::level::info;
  // Both may hold the client's text, which must not be able to forge a line of the log.
  const auto escaped = [](const Json& text) { return text.dump(-1, ' ', true, Json::error_handler_t::replace); };
  spdlog::log(level, "{}: status {}, {}", escaped(exchange.request().path), error.status, escaped(error.what()));
  if (exchange.streaming()) {
    exchange.send_event(openai_error_body(error));
  } else {
    exchange.respond({.status = error.status, .body = openai_error_body(error)});
  }
}

}  // namespace

void Service::handle(HttpExchange& exchange) {
  const ClientRequest& request = exchange.request();
  try {
    const HttpRoute& route = find_route(request.path);
    if ((request.method == "HEAD" ? "GET" : std::string_view(request.method)) != route.method) {
      HttpResponse response =
          refusal(405, fmt::format("{} takes {}, not {}", route.path, route.method, request.method));
      response.allow = route.method;
      return exchange.respond(std::move(response));
    }
    const ServedModel* model = model_;
    if (!model) return exchange.respond(refusal(503, "the model is still loading"));
    const Json body = route.method == "POST" ? parse_request_body(request.body) : Json::object();
    route.serve({.exchange = exchange, .model = *model, .body = Field(body), .ping_interval = ping_interval_});
  } catch (const std::exception& failure) {
    report_failure(exchange, ApiError::from(failure));
  }
}

HttpResponse Service::refusal(int status, const std::string& message) const {
  return {.status = status, .body = openai_error_body(ApiError(status, message))};
}

}  // namespace weir
