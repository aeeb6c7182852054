// The single-threaded inner loops of one instruction set. The templates in kernels/ fix the order of every
// floating-point operation, so all instruction sets give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/backend.h"

namespace weir::cpu {

// Attention is computed in segments that start at multiples of this position, and merged in order.
inline constexpr int kSegmentTokens = 128;
inline constexpr int kSegmentPages = kSegmentTokens / kPageTokens;

// One panel of a matrix, `Kernels::panel_rows` of its rows, times some rows of input.
struct PanelProduct {
  const std::byte* panel;
  int columns;
  const std::byte* inputs;  // from ProductKernels::prepare
  int tokens;
  float* sums;           // scratch: [tokens, panel_rows]
  const float* factors;  // null, or [tokens, panel_rows] to multiply the results by
  float* output;         // [tokens, panel_rows]; may be `sums`
  size_t output_stride;
};

// Matrix products for one weight type.
struct ProductKernels {
  size_t (*input_bytes)(int columns);  // per token
  // Quantises or copies one row of input, as number `token` of `tokens`.
  void (*prepare)(const float* row, int columns, int token, int tokens, std::byte* inputs);
  // For the forms of panel_layout.h. Each is null if the type never takes that form.
  void (*multiply_wide)(const PanelProduct& product);
  void (*multiply_compact)(const PanelProduct& product);
  // If it is set, this takes the place of multiply_wide from `matrix_tokens` on.
  void (*multiply_by_matrices)(const PanelProduct& product) = nullptr;
  int matrix_tokens = 0;
};

// A query head of one token. It sees the positions [first, end).
struct Query {
  const float* values;
  int first;
  int end;
};

// How a head's keys, or its values, are stored.
struct HeadFormat {
  CacheType type;
  int size;
  int block;  // as block_size() gives it
};

// One key-value head within a segment.
struct Segment {
  int start;  // its first position
  float scale;
  HeadFormat keys;
  HeadFormat values;
  size_t values_offset;                   // in bytes, from the head's keys
  const std::byte* pages[kSegmentPages];  // the head's keys; null where no query looks
  const std::byte* next_page;             // of the segment after it, or null
};

// The result of attention over some positions is `values / total`.
struct Attended {
  float* values;  // [head_size]
  float peak;     // the highest score
  float total;    // of exp(score - peak); 0 if there were no positions
};

// Consecutive tokens of one DeltaNet value head.
struct DeltaSteps {
  int tokens;
  int key_size;
  int value_size;
  const float* queries;    // [tokens, key_size]
  const float* keys;       // [tokens, key_size]
  const float* overlaps;   // [tokens]: of each query with its key
  const float* decays;     // [tokens]
  const float* strengths;  // [tokens]
  float* values;           // [tokens, value_size]; replaced by the outputs
  const float* before;     // key_size * value_size
  float* after;            // may be `before`
};

struct Kernels {
  const char* name;
  int panel_rows;
  ProductKernels products[kWeightTypeCount];

  // Rows of `count` values. An output may be one of the inputs.
  float (*dot)(const float* x, const float* y, int count);
  // output = x * factor * weights + addends, where either of the last two may be null.
  void (*scale)(const float* x, float factor, const float* weights, const float* addends, int count, float* output);
  // output = activation(x) * factors, which may be null.
  void (*activate)(const float* x, Activation activation, const float* factors, int count, float* output);
  void (*clamp)(const float* x, float least, float most, int count, float* output);
  void (*centre)(const float* x, int count, float* output);
  void (*soft_cap)(float* x, float limit, int count);
  // Turns the pairs (first[i], second[i]).
  void (*rotate)(float* first, float* second, const float* cosines, const float* sines, int count);

  // Quantised keys and values are stored under this rotation. Queries take it too, and results are turned back.
  void (*scramble)(const float* x, int head_size, float* output);
  void (*unscramble)(float* x, int head_size);
  // Each writes one slot of a head's part of a page. A value shares words with the other slots.
  void (*store_key)(const HeadFormat& format, const float* key, int slot, std::byte* part);
  void (*store_value)(const HeadFormat& format, const float* value, int slot, std::byte* part);
  void (*attend)(const Segment& segment, const Query* queries, int count, Attended* results);
  // Adds the results of later positions.
  void (*merge)(const Attended& later, int head_size, Attended& into);

  // output = silu(sum of inputs[tap] * weights[tap * stride...])
  void (*convolve)(const float* const* inputs, const float* weights, size_t stride, int taps, int count, float* output);
  void (*delta_steps)(const DeltaSteps& steps);

  // For measuring the machine. Each returns a checksum, so that the work is not optimised away.
  uint32_t (*streams[2])(const std::byte* bytes, size_t count);  // which is faster depends on the processor
  uint32_t (*multiply_add_in_registers)(size_t multiply_adds);
};

// What differs between two sets that have the same vectors.
struct IntegerKernels {
  ProductKernels products[kWeightTypeCount];  // of the quantised types
  uint32_t (*multiply_add_in_registers)(size_t multiply_adds);
};

// Products on instructions that multiply whole matrices of bytes. They go with one set, and take its panels and inputs.
struct MatrixUnit {
  const char* name;
  int least_tokens;
  void (*multiply[kWeightTypeCount])(const PanelProduct& product);  // null for some types
};

extern const Kernels kScalarKernels;
extern const Kernels kAvx2Kernels;
extern const IntegerKernels kAvxVnniKernels;
extern const Kernels kAvx512Kernels;
extern const MatrixUnit kAvx512AmxUnit;
extern const Kernels kNeonKernels;
extern const MatrixUnit kNeonI8mmUnit;

// Those that this processor can run, the fastest first. The last is the scalar reference.
std::span<const Kernels* const> supported_kernels();
// The one that goes with the first of them, or null.
const MatrixUnit* supported_matrix_unit();

}  // namespace weir::cpu
