#pragma once

#include <filesystem>
#include <string>

#include "formats/hub.h"
#include "formats/hub/listing.h"

namespace weir {

// Brings the listed file `name` to `blob`, by way of "BLOB.incomplete", from which a later call resumes. `blob` appears
// only with the listed size and hash. The caller holds its lock.
void download_blob(const std::string& repository, const Listing& listing, const std::string& name,
                   const std::filesystem::path& blob, const HubOptions& options);

}  // namespace weir
