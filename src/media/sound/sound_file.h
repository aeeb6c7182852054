// A WAV, FLAC, MP3 or Ogg file. Failures are RequestErrors that name the cause, but not the file.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace weir {

class SoundFile {
 public:
  // Reads only the header, and checks the limits. The bytes must outlive it.
  explicit SoundFile(std::string_view bytes);
  ~SoundFile();

  // As the header has it, which in an MP3 file may be an estimate.
  double seconds() const;
  // The mean of the channels, at kSampleRate. It is not empty. Call it once.
  std::vector<float> decode();

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace weir
