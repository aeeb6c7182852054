#include "cli/launch/agents.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace weir {
namespace {

// An agent keeps this much of the context free for a reply.
int longest_reply(const AgentTarget& target) { return std::min(32000, target.context / 4); }

AgentCall call_claude(const AgentTarget& target) {
  AgentCall call{{"--model", target.model},
                 {{"ANTHROPIC_BASE_URL", target.url},
                  {"ANTHROPIC_AUTH_TOKEN", target.key},
                  {"CLAUDE_CODE_MAX_CONTEXT_TOKENS", std::to_string(target.context)},
                  {"CLAUDE_CODE_MAX_OUTPUT_TOKENS", std::to_string(longest_reply(target))},
                  {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"}}};
  for (const char* name : {"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL",
                           "ANTHROPIC_DEFAULT_OPUS_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"})
    call.variables[name] = target.model;
  for (const char* name :
       {"ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"})
    call.variables[name] = "";
  // Variables in the user's settings come before the environment's, and could send the prompts elsewhere.
  call.file = to_wire({{"env", call.variables}});
  call.arguments.emplace_back("--settings");
  return call;
}

// JSON's strings are TOML's too.
AgentCall call_codex(const AgentTarget& target) {
  AgentCall call{{}, {{"WEIR_API_KEY", target.key}}};
  for (const std::string& setting :
       {"model=" + to_wire(target.model), std::string("model_provider=weir"), std::string("web_search=disabled"),
        fmt::format("model_context_window={}", target.context),
        fmt::format(
            R"(model_providers.weir={{name="weir", base_url={}, wire_api="responses", env_key="WEIR_API_KEY"}})",
            to_wire(target.url + "/v1"))})
    call.arguments.insert(call.arguments.end(), {"-c", setting});
  return call;
}

AgentCall call_opencode(const AgentTarget& target) {
  const Json inputs = target.takes_images ? Json{"text", "image"} : Json{"text"};
  const Json model = {{"limit", {{"context", target.context}, {"output", longest_reply(target)}}},
                      {"modalities", {{"input", inputs}, {"output", {"text"}}}}};
  const Json provider = {{"npm", "@ai-sdk/openai-compatible"},
                         {"name", "weir"},
                         {"options", {{"baseURL", target.url + "/v1"}, {"apiKey", target.key}}},
                         {"models", Json::object({{target.model, model}})}};
  const std::string name = "weir/" + target.model;
  const Json settings = {{"provider", {{"weir", provider}}}, {"model", name}, {"small_model", name}};
  return {{}, {{"OPENCODE_CONFIG_CONTENT", to_wire(settings)}}};
}

AgentCall call_aider(const AgentTarget& target) {
  const std::string name = "openai/" + target.model;
  const Json facts = {{"max_input_tokens", target.context - longest_reply(target)},
                      {"max_output_tokens", longest_reply(target)},
                      {"input_cost_per_token", 0},
                      {"output_cost_per_token", 0},
                      {"litellm_provider", "openai"},
                      {"mode", "chat"},
                      {"supports_vision", target.takes_images}};
  return {{"--model", name, "--weak-model", name, "--openai-api-base", target.url + "/v1", "--model-metadata-file"},
          {{"AIDER_OPENAI_API_KEY", target.key}},
          to_wire(Json::object({{name, facts}}))};
}

}  // namespace

std::span<const Agent> agents() {
  static constexpr Agent kAgents[]{
      {"claude", call_claude}, {"codex", call_codex}, {"opencode", call_opencode}, {"aider", call_aider}};
  return kAgents;
}

}  // namespace weir
