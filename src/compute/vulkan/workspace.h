#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "compute/vulkan/row_program.h"
#include "compute/vulkan/transfers.h"

namespace weir::vulkan {

inline constexpr size_t kMostStagedBytes = size_t{16} << 20;

// What every operation works with. It holds back the current row program, until a command depends on it or a step
// cannot join it.
class Workspace {
 public:
  Workspace(const Gpu& gpu, const std::filesystem::path& pipeline_folder);
  ~Workspace() { commands_.drain(); }

  const Gpu& gpu() const { return device_->gpu; }
  GpuTally tally() const { return commands_.tally(); }

  std::shared_ptr<Buffer> allocate(size_t bytes);
  Tensor tensor(int rows, int columns);
  void release_idle();
  // `x` itself if vec4 can reach its rows and nothing lies between them, and else a copy.
  Tensor compact(const Tensor& x);

  // For the next command, or the next step.
  template <typename Value>
  Address table(const std::vector<Value>& values) {
    return upload_table(std::as_bytes(std::span(values)));
  }

  void add_step(RowStep step);
  // The target of the step that was added last, while the next one could still join it.
  Tensor last_target() const { return program_.last_target(); }
  // Steps that write to pages. They are recorded at once, since nothing here keeps the pages alive.
  void add_stores(std::array<RowStep, 2> steps, std::span<const Buffer* const> pages);
  void end_program() { record_program({}); }
  // The steps that are held back and make `x`, if a product with these other accesses can run them for itself.
  std::optional<CompiledSteps> steps_for(const Tensor& x, const Accesses& others) const;

  template <typename Arguments>
  void dispatch(Shader shader, Constants constants, const Arguments& arguments, Grid grid, const Accesses& accesses,
                Work work) {
    clear_the_way(accesses);
    add_dispatch(shader, std::move(constants), arguments, grid, accesses, work);
  }

  // For a product that runs what steps_for() gave it. It reads what they read, so the program itself comes after it.
  template <typename Arguments>
  void dispatch_ahead(Shader shader, Constants constants, const Arguments& arguments, Grid grid,
                      const Accesses& accesses, Work work) {
    const uint64_t phase = add_dispatch(shader, std::move(constants), arguments, grid, accesses, work);
    if (!served_phase_) served_phase_ = phase;
  }

  void copy(const Location& from, const Location& to, size_t bytes);
  void clear(const Buffer& buffer);
  // Room in mapped memory, for a copy that is added next.
  Uploads::Room stage(size_t bytes) { return uploads_.take(bytes); }
  void upload(std::span<const std::byte> bytes, const Buffer& to);
  // Any thread may call it. The buffer's last writer is not a step that is held back.
  void download(const Buffer& from, std::span<std::byte> bytes);

  void wait(const Tensor& wanted);
  void read(const Tensor& x, std::span<float> values);

  Rehearsal rehearsal;

 private:
  template <typename Arguments>
  uint64_t add_dispatch(Shader shader, Constants constants, const Arguments& arguments, Grid grid,
                        const Accesses& accesses, Work work) {
    static_assert(sizeof(Arguments) + sizeof(Address) <= kPushBytes);
    fetched_ = {};
    return commands_.dispatch(pipelines_.find(shader, std::move(constants)), std::as_bytes(std::span(&arguments, 1)),
                              grid, accesses, work);
  }

  void clear_the_way(const Accesses& accesses);
  bool can_join(const RowStep& step) const;
  void record_program(std::span<const Buffer* const> pages);
  Address upload_table(std::span<const std::byte> bytes);
  template <typename Allocate>
  auto trimming_on_failure(const Allocate& allocate);

  std::shared_ptr<const Device> device_;
  std::shared_ptr<Heap> heap_;
  std::shared_ptr<ScratchPool> scratch_;
  Pipelines pipelines_;
  Commands commands_;
  Uploads tables_;
  Uploads uploads_;
  RowProgram program_;
  std::optional<uint64_t> served_phase_;  // of the first product that ran steps of the program

  Downloads results_;
  Tensor fetched_;  // what `fetched_values_` mirror, until the next operation
  const float* fetched_values_ = nullptr;

  std::mutex exports_mutex_;
  Downloads exports_;
};

}  // namespace weir::vulkan
