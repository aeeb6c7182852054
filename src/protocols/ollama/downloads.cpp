// /api/pull and /api/delete.
#include <nlohmann/json.hpp>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/utf8.h"
#include "protocols/ollama/ollama.h"

namespace weir {
namespace {

constexpr auto kProgressInterval = std::chrono::milliseconds(100);

HubOptions hub_for_clients(const CatalogCall& call) {
  const std::optional<HubOptions>& hub = call.catalog.library().hub();
  if (!hub) throw ApiError(403, fmt::format("this server was started with {}, and has no other", option::kModel));
  HubOptions options = *hub;
  options.takes_paths = false;
  return options;
}

[[noreturn]] void refuse_deletion(const std::string& name, ModelOrigin origin) {
  const char* reason = "it is not one of weir's downloads";
  if (origin == ModelOrigin::named) reason = "the server was started with it";
  if (origin == ModelOrigin::ollama) reason = "it belongs to Ollama";
  if (origin == ModelOrigin::shared_download)
    reason = "another program may have downloaded it; `weir rm` removes it for all that share the cache";
  throw ApiError(403, fmt::format("{} cannot be deleted: {}", name, reason));
}

class PullReport {
 public:
  explicit PullReport(const CatalogCall& call) : call_(call), is_streamed_(call.body["stream"].boolean_or(true)) {}

  void show(const DownloadProgress& progress) {
    throw_if_cancelled();
    const auto now = std::chrono::steady_clock::now();
    if (!is_streamed_ || (now < next_ && progress.done < progress.total)) return;
    next_ = now + kProgressInterval;
    // Clients keep a bar for each digest.
    const Digest digest = Digest().then(progress.file);
    send({{"status", fmt::format("pulling {}", progress.file)},
          {"digest", fmt::format("sha256:{0}{0}", digest.hex())},
          {"total", progress.total},
          {"completed", progress.done}});
  }

  void finish() { is_streamed_ ? send({{"status", "success"}}) : call_.respond({{"status", "success"}}); }

  // The stream starts with the first byte, so that an unknown name still gets its status.
  [[noreturn]] void fail(const ApiError& error) {
    if (has_started_) send(describe_error(call_.path, error));
    throw error;
  }

 private:
  void send(const Json& line) {
    if (!std::exchange(has_started_, true)) {
      call_.channel.start_events(Framing::lines);
      send({{"status", "pulling manifest"}});
    }
    call_.channel.send_event({}, [&](const TextSink& sink) { sink(to_wire(line)); });
  }

  const CatalogCall& call_;
  const bool is_streamed_;
  bool has_started_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace

void serve_ollama_pull(const CatalogCall& call) {
  HubOptions hub = hub_for_clients(call);
  std::string name = call.body.first_of({"model", "name"}).string();
  PullReport report(call);
  // Apps pull a model before each use.
  const std::optional<LibraryEntry> known = call.catalog.library().find(name);
  if (known && known->origin != ModelOrigin::download && known->origin != ModelOrigin::shared_download)
    return report.finish();
  if (name.find('/') != std::string::npos && name.ends_with(":latest")) name.erase(name.rfind(':'));
  hub.progress = [&](const DownloadProgress& progress) { report.show(progress); };
  try {
    find_model(name, hub, {});
  } catch (const NotServedError& error) {
    report.fail({404, error.what(), "model_not_found"});
  } catch (const LoadError& error) {
    report.fail({400, error.what()});
  }
  logger().info("pulled {}", to_log(name));
  report.finish();
}

void serve_ollama_delete(const CatalogCall& call) {
  const HubOptions hub = hub_for_clients(call);
  const std::string& name = call.body.first_of({"model", "name"}).string();
  const std::optional<LibraryEntry> entry = call.catalog.library().find(name);
  if (!entry) throw ApiError(404, fmt::format("model {} not found", quote(name)), "model_not_found");
  if (entry->origin != ModelOrigin::download) refuse_deletion(entry->name, entry->origin);
  if (call.catalog.find(entry->name).origin == ModelOrigin::named) refuse_deletion(entry->name, ModelOrigin::named);
  call.catalog.release(entry->name);
  remove_cached_model(entry->name, hub, Removable::own);
  logger().info("deleted {}", entry->name);
  call.respond({{"status", "success"}});
}

}  // namespace weir
