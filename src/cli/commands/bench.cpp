#include <algorithm>
#include <random>

#include "cli/commands/commands.h"
#include "cli/commands/model_source.h"
#include "cli/terminal/terminal.h"
#include "compute/cpu/limits.h"
#include "compute/vulkan/vulkan_backend.h"
#include "serving/generation.h"

namespace weir {
namespace {

// The prompt is random, so that no cache helps and the experts are used evenly.
Outcome time_request(const ServedModel& model, int prompt_tokens, int generated_tokens, std::mt19937& random) {
  Task task{.request = {.max_tokens = generated_tokens, .sampling = {.temperature = 0}, .ignore_eos = true}};
  std::uniform_int_distribution<Token> any_token(0, model.engine.tokenizer().size() - 1);
  for (int index = 0; index < prompt_tokens; ++index) task.request.prompt.tokens.push_back(any_token(random));
  Generation generation(model, {task}, {});
  while (true)
    if (const auto outcome = generation.next().outcome) return *outcome;
}

// Of the first device, since several take turns.
CpuLimits measure_limits(const Machine& machine, const EngineFacts& facts) {
  if (facts.gpus.empty()) return measure_cpu_limits(machine.threads());
  const GpuLimits limits = machine.open_gpu(find_gpus().gpus.at(facts.gpus.front()))->measure_limits();
  return {limits.bytes_per_second, limits.multiply_adds_per_second()};
}

// `work` and `limit` are in the same unit: for one token, and for one second.
void print_rate(std::string_view phase, int tokens, std::vector<double> rates, double work, double limit,
                std::string_view unit) {
  std::sort(rates.begin(), rates.end());
  const double median = (rates[rates.size() / 2] + rates[(rates.size() - 1) / 2]) / 2;
  const double rate = median * work;
  const std::string share = fmt::format("of {:.1f} {}, {:.0f}%", limit / 1e9, unit, 100 * rate / limit);
  write_now(stdout, fmt::format("{:<8}{:>6} tokens {:>9.1f} tokens/s ({:.1f} to {:.1f})  {:.1f} {}\n", phase, tokens,
                                median, rates.front(), rates.back(), rate / 1e9, share));
}

}  // namespace

int bench_command(const BenchOptions& options) {
  // Prefill yields a token, and decoding starts with a prompt and a token that are not timed.
  const int needed = std::max(options.prompt_tokens + 1, options.generated_tokens + 2);
  ModelFlags flags = options.model;
  if (flags.engine.context == 0) flags.engine.context = needed;
  // Replies to random prompts repeat themselves, which would flatter drafts.
  if (flags.engine.drafter == nullptr && flags.engine.draft_head.empty() && flags.engine.draft_length == 0)
    flags.engine.drafter = &find_drafter("none");
  Machine machine(flags.threads);
  const LoadedModel loaded(machine, find_recipe({flags}));
  const ServedModel& model = loaded.generator();
  const EngineFacts& facts = model.engine.facts();
  if (facts.context < needed) {
    throw RequestError("the benchmark needs {} tokens, but the context holds {}", needed, facts.context);
  }
  write_now(stdout, printable(fmt::format("{} on {}\n", model.name, facts.backend)));
  const CpuLimits limits = measure_limits(machine, facts);

  std::mt19937 random(options.prompt_tokens);
  time_request(model, std::min(options.prompt_tokens, 64), 2, random);  // faults the weights in
  std::vector<double> prefill;
  std::vector<double> decode;
  for (int run = 0; run < options.repetitions; ++run) {
    prefill.push_back(prefill_rate(time_request(model, options.prompt_tokens, 1, random)));
    decode.push_back(decode_rate(time_request(model, 1, options.generated_tokens + 1, random)));
  }
  print_rate("prefill", options.prompt_tokens, prefill, static_cast<double>(facts.multiply_adds_per_prompt_token),
             limits.multiply_adds_per_second, "G multiply-adds/s");
  print_rate("decode", options.generated_tokens, decode, static_cast<double>(facts.bytes_per_decoded_token),
             limits.bytes_per_second, "GB/s");
  return 0;
}

}  // namespace weir
