#include "server/metrics.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "base/utf8.h"

namespace weir {
namespace {

class MetricsWriter {
 public:
  void begin_model(const std::string& name) {
    model_ = replace_invalid_utf8(name);
    for (const auto& [raw, escaped] : {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}})
      boost::replace_all(model_, raw, escaped);
  }

  // The samples of a family have to stand together, whatever their model.
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    families_.try_emplace(name, fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help));
  }

  template <typename Number>
  void sample(Number value, std::string_view suffix = "", std::string_view label = "") {
    families_[name_] += fmt::format("{}{}{{model_name=\"{}\"{}{}}} {}\n", name_, suffix, model_,
                                    label.empty() ? "" : ",", label, value);
  }

  template <typename Number>
  void single(std::string_view name, Number value, std::string_view help) {
    family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    sample(value);
  }

  void histogram(std::string_view name, const Histogram& values, std::string_view help) {
    family(name, "histogram", help);
    for (size_t index = 0; index < Histogram::kBucketSeconds.size(); ++index)
      sample(values.at_most[index], "_bucket", fmt::format("le=\"{}\"", Histogram::kBucketSeconds[index]));
    sample(values.count, "_bucket", "le=\"+Inf\"");
    sample(values.sum, "_sum");
    sample(values.count, "_count");
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : families_) all += lines;
    return all;
  }

 private:
  std::map<std::string_view, std::string> families_;
  std::string model_;
  std::string_view name_;
};

void add_metrics(const ServedModel& model, MetricsWriter& out) {
  out.begin_model(model.name);
  const Activity activity = model.engine.activity();
  const int context = model.engine.facts().pool_context;
  out.single("vllm:num_requests_running", activity.running, "Requests that take part in steps.");
  out.single("vllm:num_requests_waiting", activity.waiting, "Requests that wait for a place or for memory.");
  out.single("vllm:kv_cache_usage_perc", static_cast<double>(activity.running_tokens) / context,
             "The share of the context that running requests hold; 1 is all of it.");
  out.single("vllm:num_preemptions_total", activity.preemptions, "Times that a request gave up its memory.");
  out.single("weir_state_limit_bytes", activity.limit_bytes, "The memory for requests and snapshots together.");
  out.single("weir_state_used_bytes", activity.used_bytes, "What requests and snapshots hold.");
  out.single("weir_snapshot_bytes", activity.snapshot_bytes, "What snapshots hold.");
  out.single("weir_snapshots", activity.snapshots, "Snapshots in memory.");

  const Statistics totals = model.statistics.read();
  out.family("vllm:request_success_total", "counter", "Finished requests.");
  constexpr std::array kReasons{"stop", "length", "abort", "error"};
  for (size_t index = 0; index < kReasons.size(); ++index)
    out.sample(totals.endings[index], "", fmt::format("finished_reason=\"{}\"", kReasons[index]));
  out.single("vllm:prompt_tokens_total", totals.prompt_tokens, "Tokens of prompts, cached ones included.");
  out.single("vllm:generation_tokens_total", totals.generated_tokens, "Generated tokens.");
  out.single("vllm:prefix_cache_queries_total", totals.prompt_tokens, "Tokens that were looked up in the cache.");
  out.single("vllm:prefix_cache_hits_total", totals.cached_tokens, "Tokens that came from the cache.");
  out.single("vllm:spec_decode_num_draft_tokens_total", totals.drafted_tokens, "Drafted tokens.");
  out.single("vllm:spec_decode_num_accepted_tokens_total", totals.accepted_tokens, "Drafted tokens that were right.");
  out.histogram("vllm:request_queue_time_seconds", totals.queue, "From submission to the first step.");
  out.histogram("vllm:time_to_first_token_seconds", totals.first_token, "From submission to the first token.");
  out.histogram("vllm:request_time_per_output_token_seconds", totals.each_token,
                "A request's mean time between tokens.");
  out.histogram("vllm:e2e_request_latency_seconds", totals.whole, "From submission to the last token.");
}

}  // namespace

std::string expose_metrics(std::span<const ResidentModel> residents) {
  MetricsWriter out;
  for (const ResidentModel& resident : residents)
    if (resident.model->generates()) add_metrics(resident.model->generator(), out);
  return out.text();
}

}  // namespace weir
