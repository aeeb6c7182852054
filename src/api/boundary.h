// What crosses between C and C++: exceptions become values, and structs may be of another release's size.
#pragma once

#include <weir/weir.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace weir::api {

// Call it in a handler.
weir_error* current_error() noexcept;

template <typename Work>
weir_error* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <typename Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) throw RequestError("{} is NULL", name);
  return *pointer;
}

// The bytes that both the caller and this release know.
template <typename Struct>
size_t common_size(const Struct& given, const char* name) {
  constexpr size_t kLargest = 4096;
  if (given.size < sizeof given.size || given.size > kLargest)
    throw RequestError("{}.size is {}; set it to the struct's sizeof", name, given.size);
  return std::min(given.size, sizeof(Struct));
}

// Fields that an older caller lacks keep their defaults. Those that a newer one sets are refused.
template <typename Struct>
Struct read_struct(const Struct* given, Struct defaults, const char* name) {
  if (given == nullptr) return defaults;
  const size_t common = common_size(*given, name);
  const auto* const bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + common, bytes + given->size, [](char byte) { return byte != 0; }))
    throw RequestError("{} sets a field that weir {} does not have", name, weir_version());
  std::memcpy(&defaults, given, common);
  return defaults;
}

}  // namespace weir::api
