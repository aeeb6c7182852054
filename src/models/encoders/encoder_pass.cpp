#include "models/encoders/encoder_pass.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace weir {

EncoderPass::EncoderPass(Backend& backend, const PassageRows& passages, Pages& pages)
    : ops(backend), rows(passages), pages_(pages) {
  size_t page_count = 0;
  for (int passage = 0; passage < std::ssize(rows.lengths); ++passage) {
    const int length = rows.lengths[passage];
    for (int slot = 0; slot < length; ++slot) places.push_back({passage, slot, slot, length - 1});
    page_count += divide_up(length, kPageTokens);
  }
  pages_.resize(std::max(pages_.size(), page_count));
}

Tensor EncoderPass::attend(const Tensor& queries, const Tensor& keys, const Tensor& values, int head_size, float scale,
                           std::optional<int> radius) {
  const CacheLayout layout{keys.columns / head_size, head_size};
  std::vector<Buffer*> buffers(pages_.size());
  std::vector<PageTable> tables;
  size_t used = 0;
  for (const int length : rows.lengths) {
    tables.push_back({0, std::span(buffers).subspan(used, divide_up(length, kPageTokens))});
    for (const size_t end = used + tables.back().pages.size(); used < end; ++used) {
      std::shared_ptr<Buffer>& page = pages_[used];
      if (!page || page->bytes() < layout.page_bytes()) ops.clear(*(page = ops.allocate(layout.page_bytes())));
      buffers[used] = page.get();
    }
  }
  const CacheView cache{layout, 0, tables};
  ops.store(keys, values, cache, places);
  if (!radius) return ops.attention(queries, cache, places, {scale});
  std::vector<RowPlace> near = places;
  for (RowPlace& place : near) place.last_seen = std::min(place.last_seen, place.slot + *radius);
  return ops.attention(queries, cache, near, {scale, *radius + 1});
}

}  // namespace weir
