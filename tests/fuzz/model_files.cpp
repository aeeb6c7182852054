// An input is only a file's header. Zeros follow it, as its tensors.
#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "base/utf8.h"
#include "compute/cpu/cpu_backend.h"
#include "formats/adapters/adapters.h"
#include "formats/checkpoint.h"
#include "fuzz/targets.h"
#include "models/encoders/encoder.h"
#include "models/families.h"
#include "models/model.h"
#include "text/load_tokenizer.h"
#include "text/passages/passage_tokenizer.h"

namespace weir::fuzz {
namespace {

constexpr size_t kTensorBytes = size_t{4} << 20;

template <typename Work>
void unless_refused(const Work& work) {
  try {
    work();
  } catch (const LoadError&) {  // NOLINT(bugprone-empty-catch): the right answer to most inputs
  }
}

void use_tokenizer(const Tokenizer& tokenizer, std::string_view text) {
  const std::string valid = replace_invalid_utf8(text);
  require(is_valid_utf8(tokenizer.decode(tokenizer.encode_prompt(valid))), "decoded text is UTF-8");
}

void use_tokenizer(const PassageTokenizer& tokenizer, std::string_view text) {
  const std::vector<Token> tokens = tokenizer.encode(replace_invalid_utf8(text));
  require(std::ranges::all_of(tokens, [](Token token) { return token >= 0; }), "every piece has a token");
}

void load_all_parts(const std::filesystem::path& path) {
  static const std::unique_ptr<Backend> backend = make_cpu_backend(1);
  unless_refused([&] {
    const Checkpoint checkpoint = read_checkpoint(path, families());
    unless_refused([&] { use_tokenizer(load_tokenizer(checkpoint), "<bos>Hi  thére\n\n12<|im_end|>"); });
    if (is_encoder(checkpoint)) {
      unless_refused([&] { use_tokenizer(load_passage_tokenizer(checkpoint), "Hi  thére\n\n12 河"); });
      const Encoder encoder(checkpoint, *backend, {.repack = false});
      return;
    }
    load_model(checkpoint, *backend, {.repack = false});
    const Checkpoint head = read_checkpoint(path, families(), CheckpointPart::draft_head);
    load_model(checkpoint, *backend, {.repack = false, .draft_head = &head});
  });
}

void write_gguf(const std::filesystem::path& path, std::string_view input) {
  remove(path);
  std::ofstream(path) << input;
  // One in four is left cut short.
  if (input.size() % 4 != 1) resize_file(path, input.size() + kTensorBytes);
}

// The input is the size of the data in decimal, a line's end, and the header. Without a size it is the whole file.
void write_safetensors(const std::filesystem::path& path, std::string_view input) {
  remove(path);
  const size_t data_bytes = std::strtoul(std::string(input.substr(0, 7)).c_str(), nullptr, 10) % kTensorBytes;
  if (data_bytes == 0) {
    std::ofstream(path) << input;
    return;
  }
  input.remove_prefix(input.find('\n') + 1);
  const uint64_t length = input.size();
  std::ofstream(path) << std::string_view(reinterpret_cast<const char*>(&length), sizeof length) << input;
  resize_file(path, sizeof length + length + data_bytes);
}

}  // namespace

void gguf(std::string_view input) {
  write_gguf("model.gguf", input);
  load_all_parts("model.gguf");
}

void safetensors(std::string_view input) {
  input = write_parts("snapshot", {"config.json", "generation_config.json", "model.safetensors.index.json"}, input);
  write_safetensors("snapshot/model.safetensors", input);
  load_all_parts("snapshot");
}

// The parts are a snapshot's configuration and weights, then an adapter's. The last may be a GGUF file.
void adapters(std::string_view input) {
  input = write_parts("snapshot", {"config.json"}, input);
  write_safetensors("snapshot/model.safetensors", take_part(input));
  input = write_parts("adapter", {"adapter_config.json"}, input);
  const bool is_gguf = input.starts_with("GGUF");
  is_gguf ? write_gguf("adapter.gguf", input) : write_safetensors("adapter/adapter_model.safetensors", input);
  unless_refused([&] {
    Checkpoint model = read_checkpoint("snapshot", families());
    // Half of the models claim GGUF's order of heads.
    if (input.size() % 2 == 0)
      for (const char* const key : {kGroupedValueHeads, kSplitRotaryPairs}) model.metadata.erase(key);
    for (const float scale : {1.0F, -0.5F})
      apply_adapter({is_gguf ? "adapter.gguf" : "adapter", scale}, families(), model);
    load_model(model, *make_cpu_backend(1), {.repack = false});
  });
}

void tokenizer(std::string_view input) {
  const std::string_view text = write_parts("vocabulary", {"tokenizer.json", "tokenizer_config.json"}, input);
  unless_refused([&] { use_tokenizer(load_tokenizer("vocabulary"), text); });
  unless_refused([&] { use_tokenizer(read_json_passage_tokenizer("vocabulary/tokenizer.json"), text); });
}

}  // namespace weir::fuzz
