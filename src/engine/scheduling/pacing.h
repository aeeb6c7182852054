// Sizes the steps that prompts share with streams. A short step reads all the weights for few rows, and a long one
// keeps the streams waiting. It reads no clock.
#pragma once

namespace weir {

class Pacing {
 public:
  static constexpr int kFewestRows = 16;

  // A stream should wait no longer than `longest_seconds` for its next token. A prompt's step reads all the weights,
  // which with experts are `sparsity` times those that one token reads.
  Pacing(double longest_seconds, double sparsity) : longest_seconds_(longest_seconds), sparsity_(sparsity) {}

  // For the next step that has a stream in it.
  double prompt_seconds() const;
  int prompt_rows() const;
  // Call it after every step.
  void record(int prompt_rows, double seconds);

 private:
  double longest_seconds_;
  double sparsity_;
  // Both are 0 until they are measured.
  double decoding_seconds_ = 0;  // of a step without prompts
  double row_seconds_ = 0;
};

}  // namespace weir
