#include "server/api_error.h"

#include "engine/request.h"

namespace weir {

ApiError ApiError::from(const std::exception& failure) {
  if (const auto* error = dynamic_cast<const ApiError*>(&failure)) return *error;
  if (dynamic_cast<const ContextExceededError*>(&failure)) return {400, failure.what(), "context_length_exceeded"};
  if (dynamic_cast<const QueueFullError*>(&failure)) return {429, failure.what(), "queue_full"};
  if (dynamic_cast<const RequestError*>(&failure)) return {400, failure.what()};
  return {500, failure.what()};
}

}  // namespace weir
