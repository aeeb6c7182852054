#include <fmt/format.h>

#include <map>

#include "base/os/resources.h"
#include "chat/chat_format.h"
#include "chat/dialects/dialect.h"
#include "cli/commands/commands.h"
#include "cli/commands/model_source.h"
#include "cli/terminal/terminal.h"
#include "engine/loading/model_loader.h"
#include "engine/loading/read_model.h"
#include "engine/scheduling/scheduler.h"
#include "text/load_tokenizer.h"

namespace weir {
namespace {

void print_fact(std::string_view name, const std::string& value) {
  write_now(stdout, printable(fmt::format("{:<12}{}\n", name, value)));
}

void print_tensors(const Checkpoint& checkpoint) {
  for (const auto& [name, data] : checkpoint.tensors) {
    const std::string count = data.matrices.size() > 1 ? fmt::format("{} x ", data.matrices.size()) : "";
    write_now(stdout, printable(fmt::format("{:<44}{:<9}{}{} x {}\n", name, describe(data.type).name, count, data.rows,
                                            data.columns)));
  }
}

void print_shape(const Checkpoint& checkpoint, const ModelFacts& facts) {
  const auto setting = [&](const char* name) {
    return checkpoint.metadata.get<int>(fmt::format("{}.{}", checkpoint.architecture(), name), 0);
  };
  print_fact("family", checkpoint.architecture());
  print_fact("shape", fmt::format("{} layers of width {}, {} tokens in the vocabulary, trained to a context of {}",
                                  count_layers(facts.matrices), setting("embedding_length"), facts.vocabulary,
                                  facts.trained_context));
  if (setting("expert_count") > 0)
    print_fact("experts",
               fmt::format("{} of {} for each token", setting("expert_used_count"), setting("expert_count")));

  std::map<WeightType, double> values;
  double all = 0;
  for (const auto& [name, data] : checkpoint.tensors) {
    const double count = static_cast<double>(data.matrices.size()) * data.rows * data.columns;
    values[data.type] += count;
    all += count;
  }
  std::string shares = fmt::format("{:.1f} million", all / 1e6);
  for (const auto& [type, count] : values)
    shares += fmt::format(", {:.1f}% {}", 100 * count / all, describe(type).name);
  print_fact("weights", shares);
}

void print_state(const StateSpec& spec) {
  std::map<std::string, int> layers;
  for (const CacheSlot& slot : spec.cache_slots()) {
    const CacheLayout& layout = slot.layout;
    ++layers[fmt::format("{} x {} keys as {} and values as {}, {}", layout.heads, layout.head_size,
                         cache_format(layout.types.keys).name, cache_format(layout.types.values).name,
                         slot.window > 0         ? fmt::format("in a window of {}", slot.window)
                         : layout.index_size > 0 ? "for all positions, with an index"
                                                 : "for all positions")];
  }
  for (const auto& [layout, bytes] : spec.recurrent_groups()) {
    layers[fmt::format("{} DeltaNet heads of {} x {}", layout.value_heads, layout.key_size, layout.value_size)] +=
        static_cast<int>(bytes / layout.bytes());
  }
  for (const auto& [kind, count] : layers)
    print_fact("state", fmt::format("{} {} {}", count, count == 1 ? "layer keeps" : "layers keep", kind));
}

void print_text_facts(const Tokenizer& tokenizer, const std::optional<TemplateSource>& source) {
  const ChatFormat chat(tokenizer, source);
  print_fact("BOS", tokenizer.encode_prompt("").empty()
                        ? "none is added"
                        : fmt::format("every sequence starts with exactly one {}", tokenizer.bos_text()));
  std::vector<std::string_view> stops;
  for (const Token token : tokenizer.stop_tokens()) stops.push_back(tokenizer.bytes(token));
  print_fact("stops", fmt::format("{}", fmt::join(stops, " ")));
  print_fact("template", source ? fmt::format("{} bytes, from {}", source->text.size(), source->path) : "none");
  print_fact("replies", fmt::format("{} thoughts, {} tool calls", chat.dialect().thoughts ? "with" : "without",
                                    chat.dialect().calls ? "with" : "without"));
}

void print_memory(const MemoryNeeds& needs, const StateSpec& spec) {
  print_fact("memory", fmt::format("{} of weights, {} for work, and {} bytes a token; {} is available",
                                   format_memory(needs.weight_bytes), format_memory(needs.working_bytes),
                                   spec.bytes_per_token(), format_memory(available_memory())));
  if (needs.widening_bytes > 0) {
    print_fact("compact",
               fmt::format("{} less where that would not fit, at a lower speed", format_memory(needs.widening_bytes)));
  }
  std::vector contexts{needs.workload.context};
  if (needs.workload.context == 0) {
    contexts = {4096, 32768, 131072};
    std::erase_if(contexts, [&](int context) { return context >= needs.trained_context; });
    contexts.push_back(needs.trained_context);
  }
  for (const int context : contexts) {
    const size_t state = spec.bytes_for({context, needs.workload.sequences, needs.workload.chunk});
    print_fact(fmt::format("-c {}", context),
               fmt::format("{} of state, {} in all", format_memory(state),
                           format_memory(state + needs.weight_bytes + needs.working_bytes)));
  }
}

void print_encoder(const Checkpoint& checkpoint, const EngineOptions& options) {
  const std::unique_ptr<Backend> cpu = Machine(1).open_cpu();
  const EncoderFacts facts = Encoder(checkpoint, *cpu, {.weights = options.weights, .repack = false}).facts();
  print_fact("model", checkpoint.source());
  print_shape(checkpoint, facts.model);
  print_fact("gives",
             facts.is_reranker ? "scores for pairs of texts" : fmt::format("vectors of {} values", facts.dimensions));
  print_fact("memory", fmt::format("{} of weights", format_memory(facts.model.weight_bytes)));
}

}  // namespace

int inspect_command(const InspectOptions& options) {
  const ModelSource source = find_model_alone(options.model);
  const EngineOptions& engine = source.engine;
  const Checkpoint checkpoint = read_model(engine.model, engine);
  const std::optional<TemplateSource> chat_template = find_chat_template(checkpoint, options.model.chat_template.file);
  if (options.tensors) {
    print_tensors(checkpoint);
  } else if (options.chat_template) {
    if (!chat_template) throw LoadError("{}: it has no chat template", checkpoint.source());
    write_now(stdout, is_terminal(stdout) ? printable(chat_template->text) + "\n" : chat_template->text);
  } else if (is_encoder(checkpoint)) {
    print_encoder(checkpoint, engine);
  } else {
    Machine machine(1);
    const ModelLoader loader(machine, checkpoint,
                             {.model = {.weights = engine.weights, .cache = engine.cache_types},
                              .workload = {engine.context, engine.parallel, engine.chunk},
                              .logit_rows = kLogitRows});
    const Tokenizer tokenizer = load_tokenizer(checkpoint, engine.tokenizer);
    print_fact("model", checkpoint.source());
    print_shape(checkpoint, loader.facts());
    print_state(loader.state_spec());
    print_text_facts(tokenizer, chat_template);
    print_memory(loader.needs(), loader.state_spec());
  }
  return 0;
}

}  // namespace weir
