// The reference: one lane, in plain C++. It states what each operation of an instruction set means.

#include <cmath>

#include "compute/cpu/kernels/table.h"

namespace weir::cpu {
namespace {

struct Scalar {
  static constexpr int kLanes = 1;
  using Floats = float __attribute__((vector_size(4)));
  using Words = uint32_t __attribute__((vector_size(4)));
  using Integers = int32_t __attribute__((vector_size(4)));

  // Rows of input that a kernel holds in registers against one panel.
  static constexpr int kIntegerTile = 2;
  static constexpr int kFloatTile = 2;
  // The most entries that look_up_floats() takes.
  static constexpr int kTableFloats = 16;

  // Whether accumulate() keeps two 16-bit sums in a lane, of its first and its last two bytes, instead of one of 32.
  static constexpr bool kNarrowSums = false;
  // Whether it takes only codes below 128. Such a set also has accumulate_signed() or accumulate_by_lane().
  static constexpr bool kSevenBitCodes = false;

  // a * b + c, rounded once.
  static Floats multiply_add(Floats a, Floats b, Floats c) { return Floats{std::fma(a[0], b[0], c[0])}; }

  static Words load_shorts(const uint16_t* shorts) { return Words{*shorts}; }
  static Floats load_halves(const uint16_t* halves) { return Floats{half_to_float(*halves)}; }
  static void store_halves(Floats values, uint16_t* halves) { *halves = float_to_half(values[0]); }

  // Stores 32 values that each fit a signed byte.
  static void store_bytes(const Words* words, int8_t* bytes) {
    for (int i = 0; i < 32; ++i) bytes[i] = static_cast<int8_t>(words[i][0]);
  }

  // Replaces each byte, which is below 16, by its entry in the table.
  static Words look_up(const uint8_t* table, Words codes) {
    Words entries{};
    for (int shift = 0; shift < 32; shift += 8) entries[0] |= uint32_t{table[codes[0] >> shift & 15]} << shift;
    return entries;
  }

  // The table's entry for each lane's lowest bits. It has 16 floats, which repeat after `Entries`, a power of two.
  template <int Entries>
  static Floats look_up_floats(const float* table, Words codes) {
    return Floats{table[codes[0] % Entries]};
  }

  // Adds the products of each lane's four unsigned bytes in `codes` and four signed bytes in `inputs`.
  static Words accumulate(Words sums, Words codes, Words inputs) {
    for (int shift = 0; shift < 32; shift += 8)
      sums[0] += static_cast<uint8_t>(codes[0] >> shift) * static_cast<int8_t>(inputs[0] >> shift);
    return sums;
  }

  // Hides a value from the optimiser, which would otherwise regroup sums into more values than there are registers.
  static void pin(Words& value) { asm volatile("" : "+m"(value)); }
};

}  // namespace

constexpr Kernels kScalarKernels = make_kernels<Scalar>("scalar");

}  // namespace weir::cpu
