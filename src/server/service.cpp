#include "server/service.h"

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "server/api_error.h"
#include "server/routes.h"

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

void serve_health(const Call& call) {
  call.model.engine.check_health();
  call.exchange.respond({.body = R"({"status":"ok"})"});
}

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
    HttpRoute{"POST", "/v1/responses", serve_responses},
    HttpRoute{"POST", "/v1/responses/input_tokens", serve_response_input_tokens},
    HttpRoute{"POST", "/v1/messages", serve_messages},
    HttpRoute{"POST", "/v1/messages/count_tokens", serve_count_tokens},
    HttpRoute{"POST", "/completion", serve_llama_completion},
    HttpRoute{"POST", "/apply-template", serve_apply_template},
    HttpRoute{"GET", "/tokenizer_info", serve_tokenizer_info},
    HttpRoute{"POST", "/tokenize", serve_tokenize},
    HttpRoute{"POST", "/detokenize", serve_detokenize},
};

const HttpRoute& find_route(const std::string& path) {
  for (const HttpRoute& route : kHttpRoutes) {
    if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) return route;
  }
  throw ApiError(404, fmt::format("there is no route {}", path), "not_found");
}

HttpResponse error_response(std::string_view path, const ApiError& error) {
  return {.status = error.status,
          .body = to_wire(path.starts_with("/v1/messages") ? error.for_anthropic() : error.for_openai())};
}

void report_failure(HttpExchange& exchange, const ApiError& error) {
  const std::string& path = exchange.request().path;
  const auto level = error.status == 500 ? spdlog::level::err : spdlog::level::info;
  logger().log(level, "{}: status {}, {}", to_log(path), error.status, to_log(error.what()));
  // A stream has been told by its Responder.
  if (!exchange.streaming()) exchange.respond(error_response(path, error));
}

}  // namespace

void Service::handle(HttpExchange& exchange) {
  const ClientRequest& request = exchange.request();
  try {
    const HttpRoute& route = find_route(request.path);
    if ((request.method == "HEAD" ? "GET" : std::string_view(request.method)) != route.method) {
      HttpResponse response =
          refusal(request.path, 405, fmt::format("{} takes {}, not {}", route.path, route.method, request.method));
      response.allow = route.method;
      return exchange.respond(std::move(response));
    }
    const ServedModel* model = model_;
    if (!model) return exchange.respond(refusal(request.path, 503, "the model is still loading"));
    const Json body = route.method == "POST" ? parse_request_body(request.body) : Json::object();
    route.serve({.exchange = exchange, .model = *model, .body = Field(body), .ping_interval = ping_interval_});
  } catch (const std::exception& failure) {
    report_failure(exchange, ApiError::from(failure));
  }
}

HttpResponse Service::refusal(std::string_view path, int status, const std::string& message) const {
  return error_response(path, ApiError(status, message));
}

}  // namespace weir
