// The models that clients may name. It looks at the disk anew for each question, and never uses the network. A client's
// name is only ever compared with those that it finds. Any thread may use it.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "formats/hub/hub.h"
#include "serving/catalog/model_card.h"

namespace weir {

// A shared download lies in the same cache as weir's own, but may be another program's.
enum class ModelOrigin { named, folder, download, shared_download, ollama };

struct LibraryEntry {
  std::string name;
  std::filesystem::path path;
  ModelOrigin origin = ModelOrigin::named;
};

struct LibraryOptions {
  std::vector<LibraryEntry> named;  // these come first
  std::filesystem::path folder;     // of GGUF files and of folders with a model each, or empty
  std::optional<HubOptions> hub;    // for the downloads, and Ollama's models
};

class Library {
 public:
  // Throws LoadError if the folder cannot be read.
  explicit Library(LibraryOptions options);

  const std::optional<HubOptions>& hub() const { return options_.hub; }

  // Those that weir can run, each name once.
  std::vector<LibraryEntry> list() const;
  // Also under another name of the same download, and with or without Ollama's ":latest". Its file may be damaged.
  std::optional<LibraryEntry> find(std::string_view name) const;
  // Nothing if its files cannot be read, or are of no family that weir runs.
  std::optional<ModelCard> card(const LibraryEntry& entry) const;

 private:
  struct KnownCard {
    std::filesystem::file_time_type modified;
    std::optional<ModelCard> card;
  };

  std::vector<LibraryEntry> candidates() const;

  LibraryOptions options_;
  mutable std::mutex mutex_;
  mutable std::map<std::filesystem::path, KnownCard> cards_;
};

}  // namespace weir
