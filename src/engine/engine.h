// A loaded model and the thread that runs it. Every method may be called from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "compute/cache_types.h"
#include "compute/weights.h"
#include "engine/drafting/drafters.h"
#include "engine/loading/placement.h"
#include "engine/machine.h"
#include "engine/request.h"
#include "formats/adapters/adapters.h"
#include "formats/rope_overrides.h"
#include "models/towers/towers.h"
#include "state/parked_state.h"
#include "text/tokenizer.h"

namespace weir {

struct MediaOptions {
  std::filesystem::path projector;  // an mmproj file, or empty
  // Without that, whether to use the model's own towers, or else the first of these that fits.
  bool finds_towers = true;
  std::vector<std::filesystem::path> projectors_nearby;
  bool offloads = true;        // towers may run on the GPU
  int least_image_tokens = 0;  // 0 leaves either to the model
  int most_image_tokens = 0;
};

struct EngineOptions {
  std::filesystem::path model;        // a GGUF file or a snapshot's folder
  std::filesystem::path tokenizer;    // a folder that overrides the checkpoint's tokenizer, or empty
  std::optional<WeightType> weights;  // q8_0 or q4_0, to quantise floating-point weights at load
  int context = 0;                    // tokens in the pool that all requests share; 0 takes the most that fits
  int parallel = 4;                   // requests that run at once
  int chunk = 512;                    // the most tokens in one step
  int queue = 1024;                   // requests that may wait besides
  DeviceOptions device;
  CacheChoice cache_types;
  // For snapshots in memory: 0 keeps none, -1 takes all that fits, and the default fits the machine.
  std::optional<int> cache_mebibytes;
  std::filesystem::path cache_folder;  // keeps snapshots across restarts, or empty
  int cache_folder_mebibytes = 16384;
  bool log_cache_misses = false;
  const DrafterKind* drafter = nullptr;             // by default "auto"
  std::filesystem::path draft_head;                 // a GGUF file or a snapshot's folder; empty takes the model's own
  std::vector<std::filesystem::path> heads_nearby;  // to try in turn if neither is there
  int draft_length = 0;                             // 0 adapts it
  std::vector<AdapterFile> adapters;
  std::filesystem::path embedding_table;  // a GGUF file with Gemma's per-layer embeddings, or empty
  RopeOverrides rope;
  MediaOptions media;
  // Called during the first load, while other models are in the way. It frees some memory, or returns false.
  std::function<bool()> make_room;
};

struct EngineFacts {
  std::string architecture;  // as the checkpoint names it
  std::string backend;       // for people
  std::vector<int> gpus;     // their indices
  int vocabulary = 0;        // rows of logits, which may exceed the tokenizer's size
  int context = 0;           // the most tokens of one request, prompt and reply together
  int pool_context = 0;      // the most tokens of all running requests
  int trained_context = 0;
  size_t bytes_per_decoded_token = 0;  // these two as in ModelFacts
  int64_t multiply_adds_per_prompt_token = 0;
  int width = 0;            // of a row
  size_t memory_bytes = 0;  // of weights, work and a full context
  size_t gpu_bytes = 0;     // the part of that which is on GPUs
  size_t cache_bytes = 0;   // for snapshots in memory
  ImageBudgets image_budgets;
};

class Engine : Pinned {
 public:
  // Logs what it loaded and its memory plan. The machine must outlive it. Throws LoadError.
  Engine(Machine& machine, const EngineOptions& options);
  // With the checkpoint that read_model() gave for the options. It takes the snapshots of `parked`, which may be null,
  // if they are of the same files, settings and kernels.
  Engine(Machine& machine, Checkpoint checkpoint, const EngineOptions& options, ParkedState* parked);
  // Cancels all requests, and returns after their on_finish, and once the cache folder is up to date.
  ~Engine();

  // Has the metadata and the chat template.
  const Checkpoint& checkpoint() const;
  const Tokenizer& tokenizer() const;
  const EngineFacts& facts() const;

  // Both are null for a model of text alone. They are for laying out media; the engine encodes it.
  const Towers& towers() const;
  // What the digests of media start from. With a cache folder, the first call reads the towers' weights.
  Digest media_identity() const;

  // The checkpoint's temperature, top-k, top-p and min-p, or else its family's. Never a penalty.
  const Sampling& sampling_defaults() const;

  // Throws UnavailableError from the loss of a GPU, which fails all requests, until the model is loaded again.
  void check_health() const;

  // Throws as check_health() does.
  Activity activity() const;

  // Throws what submit() would for this request, short of a full queue.
  void validate(const Request& request) const;

  // Throws ContextExceededError, QueueFullError, UnavailableError, or RequestError for a bad value; the listener is
  // then never called.
  Ticket submit(Request request, Listener listener) const;

  // A request pre-empts it within one short step, and keeps what it has done. Throws as validate() does.
  void replay(Replay replay) const;
  // Returns when no request and no replay is left. Not for listeners.
  void wait_until_idle() const;

  // Stops for good, and hands over its snapshots. No other thread may be using it. Throws as check_health() does.
  ParkedState park() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir
