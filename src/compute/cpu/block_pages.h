// The pages of a layer with sparse attention. Their keys lie block by block, so that reading one block touches no
// other. Their values lie as in any page. Attention gathers blocks into an ordinary page, and reads that.
#pragma once

#include <array>

#include "compute/cpu/workspace.h"

namespace weir::cpu {

inline std::byte* page_of(const CacheView& cache, int sequence, int page) {
  const PageTable& table = cache.tables[sequence];
  return contents<std::byte>(*table.pages[page - table.first_page], cache.offset);
}

inline HeadFormat head_format(CacheType type, int head_size) { return {type, head_size, block_size(type, head_size)}; }

struct StoredBlock {
  const std::byte* head;  // one head's part of a page
  int block;              // within that page
};

class BlockPages {
 public:
  BlockPages(const CacheLayout& layout, const Kernels& kernels);

  void store_key(const float* key, int slot, std::byte* head) const;
  // Makes one head's part of an ordinary page.
  void gather(const std::array<StoredBlock, kPageBlocks>& blocks, std::byte* page) const;
  // Asks for the memory of a block that will be gathered soon.
  void prefetch(const StoredBlock& block) const;

 private:
  // A part of a page with an element for each slot in each row. It is [panels, rows, panel_slots] in an ordinary page,
  // and [blocks, rows, kBlockTokens] here.
  struct Grid {
    size_t offset;
    int rows;
    int element_bytes;
    int panel_slots;
  };

  void gather_values(const std::array<StoredBlock, kPageBlocks>& blocks, std::byte* page) const;

  CacheLayout layout_;
  const Kernels& kernels_;
  std::array<Grid, 2> keys_;  // codes, and scales
};

}  // namespace weir::cpu
