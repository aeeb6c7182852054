#include "engine/loading/weight_files.h"

#include "base/log.h"
#include "engine/request.h"
#include "formats/checkpoint.h"
#include "formats/stored_tensor.h"

namespace weir {

WeightFiles::WeightFiles(const Checkpoint& checkpoint, const Checkpoint* draft_head, const Checkpoint* towers)
    : watch_(mapped_files_of({&checkpoint.tensors, draft_head == nullptr ? nullptr : &draft_head->tensors,
                              towers == nullptr ? nullptr : &towers->tensors})) {}

void WeightFiles::check_loaded() {
  if (const MappedFile* file = watch_.find_changed())
    throw LoadError("{}: it was overwritten or became unreadable while it was being read", file->path().string());
}

void WeightFiles::check() {
  const MappedFile* const file = watch_.find_changed();
  if (file == nullptr) return;
  std::call_once(logged_, [&] {
    logger().error("{}: changed while in use; to replace a file safely, copy it beside the old one and rename it",
                   file->path().string());
  });
  // Clients read this, so it leaves out the folder.
  throw UnavailableError("{} was overwritten or became unreadable while in use; restart weir to load it again",
                         file->path().filename().string());
}

}  // namespace weir
