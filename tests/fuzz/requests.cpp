// An input is a path, a line of three dashes, and a body. The model is agent.gguf, with mmproj.gguf.
#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

#include "fuzz/targets.h"
#include "server/service.h"
#include "serving/catalog/catalog.h"

namespace weir::fuzz {
namespace {

// A client that hangs up after a moment.
class ImpatientClient final : public HttpExchange {
 public:
  explicit ImpatientClient(ClientRequest request) : request_(std::move(request)) {}

  const ClientRequest& request() const override { return request_; }
  std::stop_token abandoned() const override { return hang_up_.get_token(); }
  void add_header(std::string_view /*name*/, std::string_view /*value*/) override {}
  void start_events(Framing /*framing*/) override { is_streaming_ = true; }
  bool streaming() const override { return is_streaming_; }

  void respond(HttpResponse response) override {
    require(response.status != 500, "no request is the server's fault");
    require(nlohmann::json::accept(response.body), "a response is JSON");
  }

  void send_event(std::string_view /*name*/, const TextSource& source) override {
    const std::string data = whole(source);
    require(data == "[DONE]" || nlohmann::json::accept(data), "an event is JSON");
  }

  void respond_in_pieces(const TextSource& body) override { respond({.body = whole(body)}); }
  void respond_with_text(std::string /*text*/) override {}

 private:
  static std::string whole(const TextSource& source) {
    std::string text;
    source([&](std::string_view piece) { text += piece; });
    return text;
  }

  ClientRequest request_;
  std::stop_source hang_up_;
  bool is_streaming_ = false;
  std::jthread timer_{[this](const std::stop_token& answered) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, answered, std::chrono::milliseconds(100), [] { return false; });
    hang_up_.request_stop();
  }};
};

}  // namespace

void requests(std::string_view input) {
  const EngineOptions options{.model = "agent.gguf",
                              .context = 1024,
                              .device = {DeviceKind::cpu},
                              .cache_mebibytes = 16,
                              .media = {"mmproj.gguf"}};
  static Catalog catalog(
      {1, ModelRecipe{{"agent", options}, {}, [](ServedModel& model) { model.defaults.max_tokens = 24; }}});
  Service service({}, std::chrono::milliseconds(10));
  service.open(catalog, false);
  const std::string path(take_part(input));
  ImpatientClient client({.method = "POST", .path = path, .body = std::string(input)});
  service.handle(client);
}

}  // namespace weir::fuzz
