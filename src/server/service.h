#pragma once

#include <atomic>
#include <chrono>

#include "server/http.h"
#include "server/served_model.h"

namespace weir {

// Sends each request to its route, and turns what a route throws into an error response.
class Service final : public HttpHandler {
 public:
  explicit Service(std::chrono::milliseconds ping_interval) : ping_interval_(ping_interval) {}

  // Until this is called, every route answers 503. The model must outlive the HttpServer.
  void open(const ServedModel& model) { model_ = &model; }

  void handle(HttpExchange& exchange) override;
  HttpResponse refusal(std::string_view path, int status, const std::string& message) const override;

 private:
  const std::chrono::milliseconds ping_interval_;
  std::atomic<const ServedModel*> model_ = nullptr;
};

}  // namespace weir
