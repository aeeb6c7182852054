#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "compute/backend.h"
#include "compute/vulkan/devices.h"

namespace weir {

// What a back end has asked of its device so far.
struct GpuTally {
  int64_t submissions = 0;
  int64_t dispatches = 0;
  int64_t copies = 0;  // fills too
  int64_t barriers = 0;
  double bytes = 0;  // that its commands read, each counted once a command
  double multiply_adds = 0;
};

// What a device can do at best. The multiply-adds are of 8-bit integers, from registers.
struct GpuLimits {
  double bytes_per_second = 0;
  double dot_multiply_adds_per_second = 0;
  double matrix_multiply_adds_per_second = 0;  // 0 without cooperative matrices

  double multiply_adds_per_second() const {
    return std::max(dot_multiply_adds_per_second, matrix_multiply_adds_per_second);
  }
};

// Takes a few rows through other pipelines than they would use. No result changes.
struct Rehearsal {
  bool is_plain = false;  // each small operation has a dispatch of its own
  int row_factor = 1;     // shaders are chosen as for this many times the rows
};

class GpuBackend : public Backend {
 public:
  // What a GPU holds besides weights, state and the tensors of a step: mapped memory, pieces of streamed weights, and
  // attention's partial results.
  static constexpr size_t kOwnBytes = size_t{192} << 20;

  virtual GpuTally tally() const = 0;
  // Takes a second, and 256 MiB.
  virtual GpuLimits measure_limits() = 0;

  // The part of the self-test that has no counterpart on the CPU. Throws Error if subgroups are not as it claims.
  virtual void test_subgroups() = 0;
  virtual void rehearse(Rehearsal rehearsal) = 0;

  // From now on, a matrix on the host is sent to the GPU for a product with at least this many multiply-adds for each
  // of its bytes. Without a figure, none is. The result is the same only if the GPU's fma() rounds once.
  virtual void stream_from(std::optional<double> multiply_adds_per_byte) = 0;
};

// `host` repacks the weights, and multiplies by those that stay with it. `pipeline_folder` keeps compiled shaders
// between runs, unless it is empty. Throws Error.
std::unique_ptr<GpuBackend> make_vulkan_backend(const Gpu& gpu, std::unique_ptr<Backend> host,
                                                const std::filesystem::path& pipeline_folder = {});

// One back end over several, among which MatrixOptions::device and allocate_shares() choose.
std::unique_ptr<GpuBackend> make_split_backend(std::vector<std::unique_ptr<GpuBackend>> devices);

}  // namespace weir
