#pragma once

#include "serving/catalog/catalog.h"

namespace weir {

// In Prometheus' text format, under vLLM's names where it has the same figure.
std::string expose_metrics(std::span<const ResidentModel> residents);

}  // namespace weir
