// Where a GPU's time goes (docs/gpu.md).
//
//   gpu_profile_bench MODEL DEPTH [LINES]
//
// It times a decoding step, one of four sequences, and one of 512 prompt tokens. Each runs once more with a timestamp
// at every barrier, and the longest kinds of phase are listed by their pipelines.
#include <chrono>
#include <set>

#include "base/error.h"
#include "base/os/resources.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/vulkan_backend.h"
#include "formats/checkpoint.h"
#include "models/families.h"
#include "models/model.h"
#include "pipeline_spy.h"
#include "state/state_pool.h"

namespace weir {
namespace {

constexpr int kPromptRows = 512;
constexpr int kClients = 4;

// For as long as it lives.
class PhaseClock {
 public:
  PhaseClock() {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kMostPhases};
    vkCreateQueryPool(PipelineSpy::device, &info, nullptr, &pool_);
    vkResetQueryPool(PipelineSpy::device, pool_, 0, kMostPhases);
    phases_ = {{}};
    real_bind_ =
        std::exchange(vkCmdBindPipeline, [](VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
          phases_.back().insert(PipelineSpy::pipelines.at(pipeline).name());
          real_bind_(commands, point, pipeline);
        });
    real_barrier_ = std::exchange(vkCmdPipelineBarrier, [](VkCommandBuffer commands, auto... rest) {
      vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_, phases_.size() - 1);
      phases_.emplace_back();
      real_barrier_(commands, rest...);
    });
  }
  PhaseClock(const PhaseClock&) = delete;
  ~PhaseClock() {
    vkCmdBindPipeline = real_bind_;
    vkCmdPipelineBarrier = real_barrier_;
    vkDestroyQueryPool(PipelineSpy::device, pool_, nullptr);
  }

  static void print(const Gpu& gpu, int lines) {
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(gpu.handle, &properties);
    std::vector<uint64_t> ticks(phases_.size() - 1);
    vkGetQueryPoolResults(PipelineSpy::device, pool_, 0, ticks.size(), 8 * ticks.size(), ticks.data(), 8,
                          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    std::map<std::string, std::vector<double>> kinds;
    for (size_t phase = 1; phase < ticks.size(); ++phase)
      kinds[fmt::format("{}", fmt::join(phases_[phase], " | "))].push_back(
          static_cast<double>(ticks[phase] - ticks[phase - 1]) * properties.limits.timestampPeriod / 1000);
    // Medians, since the device sometimes waits for the host.
    std::multimap<double, std::string, std::greater<>> sorted;
    for (auto& [name, times] : kinds) {
      std::ranges::sort(times);
      const double median = times[times.size() / 2];
      sorted.emplace(median * static_cast<double>(times.size()),
                     fmt::format("{:4} x {:7.1f} us  {}", times.size(), median, name.empty() ? "copies" : name));
    }
    for (const auto& [total, line] : sorted)
      if (lines-- > 0) fmt::print("  {:8.0f} = {}\n", total, line);
  }

 private:
  static constexpr uint32_t kMostPhases = 1 << 15;
  static inline VkQueryPool pool_;
  static inline std::vector<std::set<std::string>> phases_;
  static inline PFN_vkCmdBindPipeline real_bind_;
  static inline PFN_vkCmdPipelineBarrier real_barrier_;
};

void profile(const Checkpoint& checkpoint, int depth, int lines) {
  const GpuList found = find_gpus();
  if (found.gpus.empty()) throw Error("{}", found.absence);
  PipelineSpy::start(false);
  const auto backend = make_vulkan_backend(found.gpus.front(), make_cpu_backend(usable_cores()));
  const std::unique_ptr<Model> model = load_model(checkpoint, *backend);
  const StateSpec& spec = model->state_spec();
  StatePool pool(*backend, spec, spec.bytes_for({kClients * (depth + kPromptRows), kClients, kPromptRows}));
  std::vector<Sequence> sequences(kClients);
  for (Sequence& sequence : sequences)
    if (depth > 0) sequence = pool.rebuild(depth, {}, [&](size_t /*part*/, Buffer& buffer) { backend->clear(buffer); });
  std::vector<int32_t> tokens(kPromptRows);
  for (int row = 0; row < kPromptRows; ++row) tokens[row] = row * 97 % model->facts().vocabulary;

  for (const auto& [clients, rows] : {std::pair{1, 1}, {kClients, 1}, {1, kPromptRows}}) {
    std::vector<Extension> extensions;
    extensions.reserve(clients);
    for (int client = 0; client < clients; ++client)
      extensions.push_back({&sequences[client], std::span(tokens).subspan(client, rows), 1});
    // It is never committed.
    const auto step = [&] {
      const auto start = std::chrono::steady_clock::now();
      const Step reserved = pool.reserve(extensions);
      const Tensor hidden = model->forward(reserved.batch());
      const Tensor best = backend->candidates(model->logits(hidden));
      const auto recorded = std::chrono::steady_clock::now();
      backend->wait(best);
      const auto milliseconds = [&](auto end) {
        return std::chrono::duration<double, std::milli>(end - start).count();
      };
      return std::pair(milliseconds(std::chrono::steady_clock::now()), milliseconds(recorded));
    };
    std::vector<std::pair<double, double>> times(rows == 1 ? 41 : 11);
    std::ranges::generate(times, step);
    std::ranges::sort(times);
    const auto [total, recording] = times[times.size() / 2];
    fmt::print("{} x {} rows: {:.2f} ms, {:.0f} tokens/s; the host records for {:.2f} ms\n", clients, rows, total,
               1000 * clients * rows / total, recording);
    const PhaseClock clock;
    step();
    PhaseClock::print(found.gpus.front(), lines);
  }
}

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    if (count != 3 && count != 4) throw weir::Error("usage: gpu_profile_bench MODEL DEPTH [LINES]");
    weir::profile(weir::read_checkpoint(arguments[1], weir::families()), std::stoi(arguments[2]),
                  count == 4 ? std::stoi(arguments[3]) : 12);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
