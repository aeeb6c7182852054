#include <cstdint>

#include "base/log.h"
#include "fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  weir::logger().set_level(spdlog::level::off);
  weir::fuzz::FUZZ_TARGET({reinterpret_cast<const char*>(bytes), size});
  return 0;
}

#ifdef FUZZ_JSON
extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t room);

// Three changes in four keep the JSON valid.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t room, unsigned seed) {
  const auto changed =
      seed % 4 == 0 ? std::nullopt : weir::fuzz::mutate_json({reinterpret_cast<const char*>(bytes), size}, seed);
  if (!changed || changed->size() > room) return LLVMFuzzerMutate(bytes, size, room);
  return changed->copy(reinterpret_cast<char*>(bytes), room);
}
#endif
