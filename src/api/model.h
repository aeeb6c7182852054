#pragma once

#include <weir/weir.h>

#include <memory>
#include <vector>

#include "serving/catalog/loaded_model.h"

struct weir_model {
  std::shared_ptr<const weir::LoadedModel> loaded;  // it keeps its machine
  weir_facts facts;
};

namespace weir::api {

// Both throw RequestError for NULL.
const ServedModel& served(const weir_model* model);
std::vector<Token> read_tokens(const int32_t* tokens, size_t count);

}  // namespace weir::api
