// Towers turn pictures and sounds into rows for the text model. A result depends on its input alone, to the last bit.
// Only encode() and its steps use the back end. All else may be called from any thread.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "compute/backend.h"
#include "media/images/fitting.h"
#include "media/images/image_file.h"

namespace weir {

struct Checkpoint;

// Raise it with any change to the values that a file yields, since saved state follows from them.
inline constexpr int kTowerVersion = 1;
inline constexpr int kMostImageTokens = 1 << 16;

// What one MediaInput becomes in a prompt. These three are as in MediaSpan.
struct MediaPiece {
  std::string before;  // text, with special tokens
  int rows = 0;
  int columns = 0;
  bool sees_itself = false;
};

// What takes the place of a tower's marker.
struct MediaLayout {
  std::vector<MediaPiece> pieces;
  std::string after;
};

// The work of one input, in order. Each step is short, so that other work can go between them.
using EncodingSteps = std::deque<std::function<void()>>;

class Tower : Pinned {
 public:
  virtual ~Tower() = default;

  // The steps append [rows, the model's width] to `values`. Both arguments must outlive them.
  virtual EncodingSteps encode(const MediaInput& input, std::vector<float>& values) const = 0;

  std::string marker;   // the special token that a chat template writes for a file
  std::string mention;  // all that it writes
};

// In tokens.
struct ImageBudgets {
  ImageBudget usual;
  int low = 1;   // the most, for OpenAI's `detail`
  int high = 1;  // likewise
};

class VisionTower : public Tower {
 public:
  // The size to decode a picture to. Throws RequestError for one that it cannot take.
  virtual ImageSize fit(ImageSize size, ImageBudget budget) const = 0;
  virtual MediaLayout layout(ImageSize fitted) const = 0;
  // One for each piece.
  virtual std::vector<Image> prepare(const ImageFile& file, ImageSize fitted) const {
    return {file.decode(fitted, Filter::bicubic)};
  }
  // While it encodes a picture of this many tokens.
  virtual size_t working_bytes(int tokens) const = 0;

  ImageBudgets budgets;
  bool sees_itself = false;  // as in MediaSpan
};

class AudioTower : public Tower {
 public:
  static constexpr size_t kLongestPiece = size_t{30} * kSampleRate;
  static constexpr size_t kWorkingBytes = size_t{128} << 20;

  // Of pieces with these numbers of samples.
  virtual MediaLayout layout(const std::vector<size_t>& pieces) const = 0;
};

struct Towers {
  std::unique_ptr<VisionTower> vision;  // either may be null
  std::unique_ptr<AudioTower> audio;
  size_t weight_bytes = 0;  // once they are used
  std::set<WeightType> weight_types;
  std::vector<CacheLayout> caches;

  const Tower* of(MediaKind kind) const {
    return kind == MediaKind::image ? static_cast<const Tower*>(vision.get()) : audio.get();
  }
};

// Checks a CheckpointPart::towers against its model. Matrices go to the back end only when they are first used.
// The back end must outlive the result. Throws LoadError.
Towers load_towers(const Checkpoint& stored, const Checkpoint& model, Backend& backend);

}  // namespace weir
