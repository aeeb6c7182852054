// Sets memory aside for a large request before it is parsed. Running out later is not safe: the system may kill the
// process rather than refuse it memory, and nlohmann's trees abort if they cannot allocate while they are freed.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/pinned.h"

namespace weir {

inline constexpr size_t kLongestRequestText = size_t{32} << 20;

// What a request may take on its way to tokens. Throws ApiError if, files aside, it is over kLongestRequestText.
size_t working_memory_of(std::string_view json);

class MemoryClaim : Pinned {
 public:
  // Throws OutOfMemoryError if this claim and the others that live are more than is available.
  explicit MemoryClaim(size_t wanted);
  ~MemoryClaim();

 private:
  size_t bytes_ = 0;
};

}  // namespace weir
