// An agent's traffic through the real template, router and engine. A mask dictates the replies, so any model serves.
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <limits>
#include <map>
#include <random>

#include "base/log.h"
#include "chat/conversation.h"
#include "engine/loading/read_model.h"
#include "serving/generation.h"

namespace weir {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr const char* kUsage =
    "usage: agent_bench model=PATH [template=FILE] [turns=20] [cache-ram=MIB] [shrink=1, which divides all lengths]";
// What the template may add to a message that only appends.
constexpr int kAllowance = 32;

class Dictation final : public TokenMask {
 public:
  explicit Dictation(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  std::unique_ptr<TokenMask> clone() const override { return std::make_unique<Dictation>(*this); }
  void accept(Token /*token*/) override { ++next_; }
  bool apply(std::span<float> logits) override {
    std::fill(logits.begin(), logits.end(), -std::numeric_limits<float>::infinity());
    logits[tokens_.at(next_)] = 0;
    return true;
  }

 private:
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

size_t resident_mebibytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() >> 20;
}

class Agent {
 public:
  explicit Agent(const Settings& settings) : template_file_(settings.at("template")) {
    shrink_ = std::max(1, std::stoi(settings.at("shrink")));
    options_.model = settings.at("model");
    if (!settings.at("cache-ram").empty()) options_.cache_mebibytes = std::stoi(settings.at("cache-ram"));
    options_.cache_folder = std::filesystem::temp_directory_path() / fmt::format("weir-agent-{}", getpid());
    options_.cache_folder_mebibytes = 2048;
    load();
    main_.tools = Json::parse(R"([{"type": "function", "function": {"name": "read", "description": "Reads a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string", "description": "Its path."}}}}}])");
    main_.template_arguments = {{"enable_thinking", true}};
    main_.messages = Json::array({message("system", 4000)});
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  ~Agent() {
    model_.reset();
    std::error_code ignored;
    remove_all(options_.cache_folder, ignored);
  }

  // Whether every request that only appended stayed within the allowance.
  bool run(int turns) {
    for (int turn = 1; turn <= turns; ++turn) {
      const char* kind = turn == 1 ? "first" : "question";
      if (turn == turns / 2 + 1) {
        model_.reset();
        malloc_trim(0);  // a new process would inherit no heap
        load();
        kind = "restart";
      } else if (turn == turns * 3 / 4) {
        // The question before the last one is rewritten.
        for (int dropped = 0; dropped < 2 && main_.messages.size() > 1;) {
          dropped += main_.messages.back()["role"] == "user" ? 1 : 0;
          main_.messages.erase(main_.messages.size() - 1);
        }
        kind = "edit";
      } else if (turn % kTurnsPerConversation == 1 && turn > 1) {
        main_.messages = Json::array({main_.messages.front()});
        kind = "new chat";
      }
      take_turn(kind, turn);
      if (turn % std::max(1, turns / 10) == 0) fmt::print("turn {:>3}: {} MiB resident\n", turn, resident_mebibytes());
    }
    fmt::print("{:<12}{:>9}{:>15}{:>12}{:>14}{:>11}\n", "request", "count", "prompt tokens", "prefilled",
               "worst excess", "waited s");
    for (const auto& [kind, tally] : tallies_) {
      fmt::print("{:<12}{:>9}{:>15}{:>12}{:>14}{:>11.2f}\n", kind, tally.count, tally.prompted, tally.prefilled,
                 tally.worst_excess, tally.seconds);
    }
    return std::max(tallies_["question"].worst_excess, tallies_["tool result"].worst_excess) <= kAllowance;
  }

 private:
  void load() {
    model_.emplace(machine_, read_model(options_.model, options_), ModelSource{.engine = options_},
                   TemplateChoice{template_file_}, nullptr);
  }

  static constexpr int kTurnsPerConversation = 20;

  struct Tally {
    int count = 0;
    int64_t prompted = 0;
    int64_t prefilled = 0;
    int worst_excess = 0;  // prefilled beyond the new message's text
    double seconds = 0;
  };

  int count_tokens(const std::string& text) const {
    return static_cast<int>(model_->engine.tokenizer().encode(text).size());
  }

  std::string text(int tokens) {
    constexpr const char* kWords[]{"the",  "crate", "goes", "to",   "dock", "and",
                                   "that", "is",    "one",  "step", "of",   "it"};
    std::string text = "So";
    while (count_tokens(text) < tokens / shrink_) text.append(" ").append(kWords[random_() % std::size(kWords)]);
    return text;
  }

  Json message(const char* role, int tokens) { return {{"role", role}, {"content", text(tokens)}}; }

  Json thought_and(Json reply) {
    reply["reasoning_content"] = text(300);
    return reply;
  }

  void take_turn(const char* kind, int turn) {
    main_.messages.push_back(message("user", 100));
    if (turn % 2 == 0) {
      const std::string id = fmt::format("call_{}", turn);
      const Json call = {{"id", id}, {"function", {{"name", "read"}, {"arguments", {{"path", id}}}}}};
      exchange(kind, main_, thought_and({{"role", "assistant"}, {"content", ""}, {"tool_calls", Json::array({call})}}));
      main_.messages.push_back(message("tool", 500));
      main_.messages.back()["tool_call_id"] = id;
      kind = "tool result";
    }
    exchange(kind, main_, thought_and(message("assistant", 300)));
    if (turn % 3 == 1) {
      Conversation title{.messages = Json::array({message("user", 200)}),
                         .template_arguments = main_.template_arguments};
      exchange("title", title, thought_and(message("assistant", 10)));
    }
    model_->engine.wait_until_idle();
  }

  // The tokens that the template writes for `reply`, to the one that ends it.
  std::vector<Token> script(const RenderedChat& prompt, Conversation conversation, const Json& reply) const {
    conversation.messages.push_back(reply);
    conversation.add_generation_prompt = false;
    const std::string whole = model_->chat.render(conversation).text;
    if (!whole.starts_with(prompt.text)) throw Error("the template's last reply does not continue its prompt");
    const Tokenizer& tokenizer = model_->engine.tokenizer();
    std::vector<Token> tokens = tokenizer.encode(whole.substr(prompt.text.size()));
    const auto stop = std::find_if(tokens.begin(), tokens.end(), [&](Token token) { return tokenizer.is_stop(token); });
    if (stop != tokens.end()) tokens.erase(stop + 1, tokens.end());
    return tokens;
  }

  void exchange(const char* kind, Conversation& conversation, const Json& reply) {
    Task task{.chat = model_->chat.render(conversation), .tools = DeclaredTools(conversation.tools)};
    const std::vector<Token> dictated = script(*task.chat, conversation, reply);
    task.request = {.prompt = {task.chat->tokens},
                    .max_tokens = static_cast<int>(dictated.size()),
                    .sampling = {.temperature = 0},
                    .mask = std::make_shared<Dictation>(dictated)};
    Generation generation(*model_, {task}, {});
    Outcome outcome;
    while (!generation.finished()) {
      const auto event = generation.next(std::chrono::steady_clock::now() + std::chrono::hours(1));
      if (event && event->outcome) outcome = *event->outcome;
    }

    const int prefilled = outcome.prompt_tokens - outcome.cached_tokens;
    Tally& tally = tallies_[kind];
    ++tally.count;
    tally.prompted += outcome.prompt_tokens;
    tally.prefilled += prefilled;
    const int new_tokens = count_tokens(conversation.messages.back()["content"].get<std::string>());
    tally.worst_excess = std::max(tally.worst_excess, prefilled - new_tokens);
    tally.seconds += outcome.queue_seconds + outcome.prefill_seconds;
    conversation.messages.push_back(reply);
  }

  std::string template_file_;
  int shrink_ = 1;
  EngineOptions options_;
  Machine machine_;
  std::optional<ServedModel> model_;
  std::mt19937 random_{1};
  Conversation main_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    weir::Settings settings{{"model", ""}, {"template", ""}, {"turns", "20"}, {"cache-ram", ""}, {"shrink", "1"}};
    for (const std::string& argument : std::vector<std::string>(arguments + 1, arguments + count)) {
      const size_t equals = argument.find('=');
      const auto setting = settings.find(argument.substr(0, equals));
      if (equals == std::string::npos || setting == settings.end()) throw weir::Error("{}", weir::kUsage);
      setting->second = argument.substr(equals + 1);
    }
    if (settings["model"].empty()) throw weir::Error("{}", weir::kUsage);
    weir::logger().set_level(spdlog::level::warn);
    return weir::Agent(settings).run(std::stoi(settings["turns"])) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
