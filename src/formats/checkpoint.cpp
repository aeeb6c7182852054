#include "formats/checkpoint.h"

#include <utility>

#include "base/error.h"

namespace weir {
namespace {

std::string shape_text(size_t count, int rows, int columns) {
  return count == 1 ? fmt::format("[{}, {}]", rows, columns) : fmt::format("[{}, {}, {}]", count, rows, columns);
}

}  // namespace

const WeightData* Checkpoint::find(std::string_view name) const {
  const auto entry = tensors.find(name);
  return entry == tensors.end() ? nullptr : &entry->second;
}

const WeightData& Checkpoint::tensor(std::string_view name) const {
  const WeightData* data = find(name);
  if (data == nullptr) throw LoadError("{}: tensor {} is missing", source(), name);
  return *data;
}

const WeightData& Checkpoint::tensor(std::string_view name, int rows, int columns, int count) const {
  const WeightData& data = tensor(name);
  if (data.rows != rows || data.columns != columns || std::cmp_not_equal(data.matrices.size(), count)) {
    throw LoadError("{}: tensor {} has shape {}, expected {}", source(), name,
                    shape_text(data.matrices.size(), data.rows, data.columns), shape_text(count, rows, columns));
  }
  return data;
}

}  // namespace weir
