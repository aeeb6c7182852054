#include "media/sound/sound_file.h"

#include <sndfile.h>
#include <soxr.h>
#define OV_EXCLUDE_STATIC_CALLBACKS
#include <vorbis/vorbisfile.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>
#include <numeric>

#include "base/cancellation.h"
#include "base/error.h"
#include "media/file_format.h"

namespace weir {
namespace {

constexpr int kLowestRate = 1000;
constexpr int kHighestRate = 768'000;
constexpr size_t kSoundBlockValues = 1 << 16;

class Resampler {
 public:
  explicit Resampler(int rate) : rate_(rate) {
    if (rate == kSampleRate) return;
    soxr_error_t error = nullptr;
    state_.reset(soxr_create(rate, kSampleRate, 1, &error, nullptr, nullptr, nullptr));
    if (error != nullptr) throw Error("soxr cannot start: {}", error);
  }

  // An empty block ends the sound.
  void add(std::span<const float> block, std::vector<float>& samples) {
    if (!state_) return static_cast<void>(samples.insert(samples.end(), block.begin(), block.end()));
    const size_t known = samples.size();
    const size_t room = block.size() * kSampleRate / rate_ + static_cast<size_t>(soxr_delay(state_.get())) + 2;
    samples.resize(known + room);
    size_t made = 0;
    if (const soxr_error_t error = soxr_process(state_.get(), block.empty() ? nullptr : block.data(), block.size(),
                                                nullptr, &samples[known], room, &made))
      throw Error("soxr failed: {}", error);
    samples.resize(known + made);
  }

 private:
  int rate_;
  std::unique_ptr<soxr, decltype(&soxr_delete)> state_{nullptr, soxr_delete};
};

[[noreturn]] void refuse_long_sound() {
  throw RequestError("the sound is longer than the limit of {} seconds", kLongestSoundSeconds);
}

}  // namespace

struct SoundFile::Reader {
  std::string_view bytes;
  std::string_view format;
  sf_count_t position = 0;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file{nullptr, sf_close};

  static Reader& of(void* self) { return *static_cast<Reader*>(self); }

  [[noreturn]] void refuse(std::string_view cause) const {
    throw RequestError("the {} file cannot be read: {}", format, cause);
  }

  void open() {
    static SF_VIRTUAL_IO in_memory{
        .get_filelen = [](void* self) -> sf_count_t { return std::ssize(of(self).bytes); },
        .seek =
            [](sf_count_t offset, int whence, void* self) {
              Reader& reader = of(self);
              const sf_count_t size = std::ssize(reader.bytes);
              const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? reader.position : size;
              return reader.position = base + std::clamp(offset, -base, size - base);
            },
        .read =
            [](void* target, sf_count_t count, void* self) {
              Reader& reader = of(self);
              const auto taken = static_cast<sf_count_t>(
                  reader.bytes.copy(static_cast<char*>(target), std::max<sf_count_t>(count, 0), reader.position));
              reader.position += taken;
              return taken;
            },
        .tell = [](void* self) { return of(self).position; }};
    // libsndfile keeps what it has to say of an opening in one place for all threads.
    static std::mutex opening;
    const std::lock_guard lock(opening);
    file.reset(sf_open_virtual(&in_memory, SFM_READ, &info, this));
    if (!file) refuse(sf_strerror(nullptr));
  }

  // libsndfile never frees what it has read of such headers.
  bool has_damaged_vorbis_headers() const {
    constexpr size_t kFirstPacketsReach = 27 + 255 + 7;  // a page's header, its longest table, and this name
    if (format != "Ogg" || bytes.substr(0, kFirstPacketsReach).find("\x01vorbis") == std::string_view::npos)
      return false;
    OggVorbis_File headers;
    if (ov_test_callbacks(nullptr, &headers, bytes.data(), std::ssize(bytes), {}) != 0) return true;
    ov_clear(&headers);
    return false;
  }

  // libsndfile would take what is there. A recorder that cannot seek states a size that no file has.
  bool lacks_stated_data() const {
    constexpr unsigned kLeastUnknownSize = 0x7FF00000;
    SF_CHUNK_INFO chunk{.id = "data", .id_size = 4};
    const SF_CHUNK_ITERATOR* const found = format == "WAV" ? sf_get_chunk_iterator(file.get(), &chunk) : nullptr;
    return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR && chunk.datalen > bytes.size() &&
           chunk.datalen < kLeastUnknownSize;
  }

  bool knows_length() const { return info.frames != SF_COUNT_MAX; }
};

SoundFile::SoundFile(std::string_view bytes)
    : reader_(std::make_unique<Reader>(Reader{bytes, require_media(bytes, MediaKind::audio).name})) {
  if (reader_->has_damaged_vorbis_headers()) reader_->refuse("its headers are damaged or cut short");
  reader_->open();
  if (reader_->lacks_stated_data() || (reader_->format == "Ogg" && !reader_->knows_length()))
    reader_->refuse("it is cut short");
  if (const int rate = reader_->info.samplerate; rate < kLowestRate || rate > kHighestRate)
    throw RequestError("the sound has {} samples a second, not {} to {}", rate, kLowestRate, kHighestRate);
  if (seconds() > kLongestSoundSeconds) refuse_long_sound();
}

SoundFile::~SoundFile() = default;

double SoundFile::seconds() const {
  return reader_->knows_length() ? static_cast<double>(reader_->info.frames) / reader_->info.samplerate : 0;
}

std::vector<float> SoundFile::decode() {
  const SF_INFO& info = reader_->info;
  Resampler resampler(info.samplerate);
  std::vector<float> samples;
  std::vector<float> block(kSoundBlockValues);
  sf_count_t frames = 0;
  for (sf_count_t count = 1; count > 0; frames += count) {
    throw_if_cancelled();
    count = sf_readf_float(reader_->file.get(), block.data(), std::ssize(block) / info.channels);
    if (sf_error(reader_->file.get()) != SF_ERR_NO_ERROR) reader_->refuse(sf_strerror(reader_->file.get()));
    for (sf_count_t frame = 0; frame < count; ++frame) {
      const float* const first = &block[frame * info.channels];
      block[frame] = std::accumulate(first, first + info.channels, 0.0F) / static_cast<float>(info.channels);
      if (!(std::abs(block[frame]) < 0x1p31F)) reader_->refuse("a sample is not a number, or is far too loud");
    }
    resampler.add(std::span(block).first(count), samples);
    if (samples.size() > size_t{kLongestSoundSeconds} * kSampleRate) refuse_long_sound();
  }
  // Only an MP3 file with one of these tags states its length.
  const std::string_view bytes = reader_->bytes;
  const bool is_estimate = reader_->format == "MP3" && bytes.find("Xing") == bytes.npos &&
                           bytes.find(std::string_view("Info\0\0\0", 7)) == bytes.npos;
  if (reader_->knows_length() && !is_estimate && frames < info.frames - info.samplerate / 10)
    reader_->refuse("it is cut short");
  if (samples.empty()) throw RequestError("the sound has no samples");
  return samples;
}

}  // namespace weir
