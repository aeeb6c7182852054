#include "protocols/api_error.h"

#include <new>
#include <nlohmann/json.hpp>

#include "base/cancellation.h"
#include "engine/request.h"
#include "serving/catalog/catalog.h"

namespace weir {
namespace {

const char* openai_error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 429) return "rate_limit_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

}  // namespace

ApiError ApiError::from(const std::exception& failure) {
  if (const auto* error = dynamic_cast<const ApiError*>(&failure)) return *error;
  if (dynamic_cast<const ContextExceededError*>(&failure)) {
    // Clients that were written for llama.cpp look for its words.
    return {400, fmt::format("{}, which exceeds the available context size", failure.what()),
            "context_length_exceeded"};
  }
  if (dynamic_cast<const UnknownModelError*>(&failure)) return {404, failure.what(), "model_not_found", "model"};
  if (dynamic_cast<const QueueFullError*>(&failure)) return {429, failure.what(), "queue_full"};
  if (dynamic_cast<const UnavailableError*>(&failure)) return {503, failure.what(), "unavailable"};
  if (dynamic_cast<const DeviceLostError*>(&failure)) return {503, failure.what(), "device_lost"};
  if (dynamic_cast<const OutOfMemoryError*>(&failure)) return {503, failure.what(), "out_of_memory"};
  if (dynamic_cast<const std::bad_alloc*>(&failure))
    return {503, "there is not enough memory for this request", "out_of_memory"};
  if (dynamic_cast<const CancelledError*>(&failure)) return {503, failure.what(), "cancelled"};
  if (dynamic_cast<const RequestError*>(&failure)) return {400, failure.what()};
  return {500, failure.what()};
}

Json ApiError::for_openai() const {
  return {{"error",
           {{"message", what()},
            {"type", openai_error_type(status)},
            {"param", string_or_null(field)},
            {"code", string_or_null(code)}}}};
}

}  // namespace weir
