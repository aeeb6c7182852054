#pragma once

#include <atomic>
#include <chrono>

#include "server/access.h"
#include "server/http.h"
#include "serving/catalog/catalog.h"

namespace weir {

// Sends each request to its route, and turns what a route throws into an error response.
class Service final : public HttpHandler {
 public:
  Service(const AccessOptions& access, std::chrono::milliseconds ping_interval)
      : access_(access), ping_interval_(ping_interval) {}

  // Before open() and after close(), the model's routes answer 503. The catalog must outlive the HttpServer.
  void open(Catalog& catalog, bool is_on_loopback) {
    is_on_loopback_ = is_on_loopback;
    catalog_ = &catalog;
  }
  void close() { is_closed_ = true; }
  // Once it is closed, only requests that began before are counted for long.
  int unanswered() const { return unanswered_; }

  void handle(HttpExchange& exchange) override;
  HttpResponse refusal(std::string_view path, int status, const std::string& message) const override;

 private:
  void route(HttpExchange& exchange) const;

  const Access access_;
  const std::chrono::milliseconds ping_interval_;
  std::atomic<Catalog*> catalog_ = nullptr;
  bool is_on_loopback_ = false;  // set before that
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> unanswered_ = 0;
};

}  // namespace weir
