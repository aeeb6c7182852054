// The files that a model's weights stay mapped from. Whoever computes with the weights checks them before using the
// result.
#pragma once

#include <mutex>
#include <vector>

#include "base/os/file_watch.h"

namespace weir {

struct Checkpoint;

class WeightFiles {
 public:
  // The last two may be null. All must outlive it.
  WeightFiles(const Checkpoint& checkpoint, const Checkpoint* draft_head, const Checkpoint* towers = nullptr);

  // From any thread. Throws UnavailableError, for good, once a file has been written to or cannot be read.
  void check();
  // The same for the end of loading, which throws LoadError.
  void check_loaded();

 private:
  FileWatch watch_;
  std::once_flag logged_;
};

}  // namespace weir
