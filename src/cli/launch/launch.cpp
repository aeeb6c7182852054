#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/null_sink.h>

#include <algorithm>

#include "base/log.h"
#include "base/os/child_process.h"
#include "base/os/files.h"
#include "cli/commands/running_server.h"
#include "cli/launch/agents.h"
#include "cli/terminal/terminal.h"
#include "formats/hub/http.h"
#include "protocols/responding/delivery.h"

namespace weir {
namespace {

constexpr size_t kLongestServerAnswer = size_t{16} << 20;

struct ServerAnswer {
  HttpOutcome outcome;
  Json body;  // discarded unless it is JSON
};

ServerAnswer ask_server(const AgentTarget& server, const std::string& path, int most_seconds) {
  std::string text;
  const HttpRequest request{.url = server.url + path,
                            .token = server.key,
                            .most_seconds = most_seconds,
                            .follows_redirects = false,
                            .uses_proxy = false};
  const HttpOutcome outcome = http_get(
      request, [&](uint64_t, std::string_view piece) { return text.append(piece).size() < kLongestServerAnswer; });
  try {
    return {outcome, parse_request_body(text)};
  } catch (const ApiError&) {
    return {outcome, Json::object()};
  }
}

// The server's name for the model that is wanted, or for its first one that chats. Empty if it is not weir's.
std::string choose_model(const AgentTarget& server, const std::string& wanted) try {
  const ServerAnswer list = ask_server(server, "/v1/models", 20);
  std::string chosen;
  for (const Field& model : Field(list.body)["data"].elements()) {
    const std::vector<Field> outputs = model["architecture"]["output_modalities"].elements();
    if (!model["owned_by"].is("weir") || outputs.empty() || !outputs.front().is("text")) continue;
    if (wanted.empty() ? model["status"]["value"].is("loaded") : model["id"].is(wanted)) return model["id"].string();
    if (wanted.empty() && chosen.empty()) chosen = model["id"].string();
  }
  return chosen;
} catch (const ApiError&) {
  return {};
}

// This loads the model.
void read_model_facts(AgentTarget& target) {
  const ServerAnswer props = ask_server(target, "/props?model=" + escape_url(target.model), 0);
  if (!props.outcome.failure.empty())
    throw Error("the server at {} cannot load {}: {}; see its log", target.url, target.model, props.outcome.failure);
  target.context = Field(props.body)["default_generation_settings"]["n_ctx"].count(1);
  target.takes_images = Field(props.body)["modalities"]["vision"].boolean_or(false);
}

// The agent needs the terminal for itself.
void divert_log() {
  const std::filesystem::path folder = Machine::own_folder();
  if (folder.empty()) return set_log_sink(std::make_shared<spdlog::sinks::null_sink_mt>());
  set_log_sink(std::make_shared<spdlog::sinks::basic_file_sink_mt>(folder / "launch.log", true));
  logger().set_pattern("%H:%M:%S.%e %L %v");
  logger().flush_on(spdlog::level::debug);
  report_note(fmt::format("the server's log goes on in {}", (folder / "launch.log").string()));
}

int run_agent(const std::filesystem::path& program, AgentCall call, const std::vector<std::string>& further) {
  std::shared_ptr<void> removes_file;
  if (!call.file.empty()) {
    const auto path = std::filesystem::temp_directory_path() / (random_id("weir-") + ".json");
    write_private_file(path, {std::as_bytes(std::span(call.file))});
    removes_file.reset(&call, [path](void*) {
      std::error_code gone;
      remove(path, gone);
    });
    call.arguments.push_back(path);
  }
  call.arguments.insert(call.arguments.end(), further.begin(), further.end());
  return run_program(program, call.arguments, call.variables);
}

}  // namespace

int launch_command(const LaunchOptions& options) {
  const Agent& agent = *std::ranges::find(agents(), options.agent, &Agent::name);
  const std::filesystem::path program = find_program(options.agent);
  if (program.empty()) throw RequestError("{} is not installed, or not on the PATH", options.agent);

  const std::vector<std::string> keys = with_vllm_key(options.serve.access).keys;
  const HttpOptions& http = options.serve.http;
  const bool is_ipv6 = http.host.find(':') != std::string::npos;
  AgentTarget target{fmt::format("http://{}:{}", is_ipv6 ? "[" + http.host + "]" : http.host, http.port),
                     keys.empty() ? "none" : keys.front()};
  if (http.port != 0) target.model = choose_model(target, options.serve.model.name);

  std::optional<RunningServer> own;
  if (target.model.empty()) {
    ServeOptions serve = options.serve;
    if (!options.names_port) serve.http.port = 0;
    own.emplace(serve).open();
    target.url = own->url();
    target.model = choose_model(target, {});
    if (target.model.empty()) throw RequestError("there is no model that chats; name one with -m");
  } else {
    report_note(fmt::format("using the server that runs at {}, with its own settings", target.url));
  }
  read_model_facts(target);
  report_note(fmt::format("starting {} with {} and a context of {} tokens", agent.name, target.model, target.context));
  if (own) divert_log();
  return run_agent(program, agent.call(target), options.agent_arguments);
}

}  // namespace weir
