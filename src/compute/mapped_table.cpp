#include "compute/mapped_table.h"

#include "base/error.h"
#include "base/os/mapped_file.h"

namespace weir {

MappedTable::MappedTable(const WeightData& data) : Table(data), source_(data) {
  if (count != 1) throw Error("load_table: a table is 1 matrix, not {}", count);
}

void MappedTable::require_rows(std::span<const int32_t> tokens) const {
  for (const int32_t token : tokens)
    if (token < 0 || token >= rows) throw Error("embed: there is no row {} among {}", token, rows);
}

void MappedTable::look_up(int32_t token, float scale, float* values) const {
  const size_t stride = row_bytes(source_.type, columns);
  const std::span stored(source_.matrices[0] + token * stride, stride);
  dequantise(source_.type, stored.data(), {values, values + columns});
  // Giving a page back costs more than a small model's layer does.
  constexpr size_t kLargestResidentBytes = size_t{16} << 20;
  if (source_.mapped && rows * stride > kLargestResidentBytes) release_mapped_pages(stored);
  scale *= source_.scale(0);
  for (float& value : std::span(values, columns)) value *= scale;
}

}  // namespace weir
