#pragma once

#include <cstddef>
#include <memory>

#include "base/pinned.h"

namespace weir {

// Memory of one Backend. Only that back end can look inside.
class Buffer : Pinned {
 public:
  virtual ~Buffer() = default;

  size_t bytes() const { return bytes_; }

 protected:
  explicit Buffer(size_t bytes) : bytes_(bytes) {}

 private:
  size_t bytes_;
};

// A [rows, columns] view of float32 values in a Buffer. Copies share the values, and the last one frees them.
struct Tensor {
  std::shared_ptr<Buffer> buffer;
  size_t offset = 0;  // in values
  int rows = 0;
  int columns = 0;
  int stride = 0;  // values from one row to the next

  explicit operator bool() const { return buffer != nullptr; }

  Tensor slice_rows(int first, int count) const;
  Tensor slice_columns(int first, int count) const;

  // Its first row, this many times. It is only for reading.
  Tensor repeated(int count) const { return {buffer, offset, count, columns, 0}; }

  // The same values in rows of another length, such as one head a row. The rows must have no gaps between them.
  Tensor with_columns(int count) const;
};

}  // namespace weir
