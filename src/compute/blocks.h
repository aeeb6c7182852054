// Reads one block of a quantised type into the form that block_formats.h describes.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "compute/block_formats.h"
#include "compute/grids.h"
#include "compute/half.h"

namespace weir {

// MXFP4's scale: 2^(exponent - 128).
inline float exponent_to_float(uint32_t exponent) {
  return std::bit_cast<float>(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23);
}

template <WeightType Type>
class Block {
 public:
  static constexpr BlockFormat kFormat = block_format(Type);
  static constexpr int kGroups = kFormat.values / kFormat.group;

  uint8_t codes[kFormat.values];
  int8_t group_scales[kGroups];
  uint8_t group_minimums[kGroups];
  uint16_t scale;  // an f16, or MXFP4's exponent
  uint16_t minimum = 0;

  [[gnu::always_inline]] explicit Block(const std::byte* block) {
    using enum WeightType;
    const auto* bytes = reinterpret_cast<const uint8_t*>(block);
    if constexpr (kFormat.values == 32) read_small(bytes);
    if constexpr (Type == q2_k) read_q2_k(bytes);
    if constexpr (Type == q3_k) read_q3_k(bytes);
    if constexpr (Type == q4_k || Type == q5_k) read_q4_k_or_q5_k(bytes);
    if constexpr (Type == q6_k) read_q6_k(bytes);
    if constexpr (Type == iq4_xs) read_iq4_xs(bytes);
    if constexpr (Type == iq2_xxs) read_iq2_xxs(bytes);
    if constexpr (Type == iq2_xs) read_iq2_xs(bytes);
    if constexpr (Type == iq2_s) read_iq2_s(bytes);
    if constexpr (Type == iq3_xxs) read_iq3_xxs(bytes);
    if constexpr (Type == iq3_s) read_iq3_s(bytes);
  }

  void dequantise(float* values) const {
    const float block_scale = kFormat.exponent_scale ? exponent_to_float(scale) : half_to_float(scale);
    for (int group = 0; group < kGroups; ++group) {
      const float step = kFormat.unit * block_scale * group_scales[group];
      const float offset = kFormat.has_minimum ? half_to_float(minimum) * group_minimums[group] : 0.0F;
      for (int i = group * kFormat.group; i < (group + 1) * kFormat.group; ++i)
        values[i] = step * (kFormat.has_table ? kFormat.table[codes[i]] : codes[i] - kFormat.zero) - offset;
    }
  }

 private:
  template <typename Value>
  [[gnu::always_inline]] static Value read(const uint8_t* bytes) {
    Value value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  // Each run of `Run` bytes holds 8 / Bits runs of codes, the first in its lowest bits. They become the bits of `codes`
  // from `Shift` upward.
  template <int Bits, int Run, int Shift = 0>
  [[gnu::always_inline]] void read_codes(const uint8_t* __restrict bytes) {
#pragma GCC unroll 16
    for (int run = 0; run < kFormat.values / Run; ++run) {
      const uint8_t* from = bytes + run / (8 / Bits) * Run;
      for (int i = 0; i < Run; ++i) {
        const uint8_t field = from[i] >> (run % (8 / Bits) * Bits) & ((1 << Bits) - 1);
        codes[run * Run + i] = Shift == 0 ? field : codes[run * Run + i] | field << Shift;
      }
    }
  }

  [[gnu::always_inline]] void read_small(const uint8_t* bytes) {
    group_scales[0] = 1;
    group_minimums[0] = 1;
    scale = kFormat.exponent_scale ? bytes[0] : read<uint16_t>(bytes);
    // These types add their minimum.
    if constexpr (kFormat.has_minimum) minimum = read<uint16_t>(bytes + 2) ^ 0x8000;
    if constexpr (kFormat.code_bits == 8) {
      for (int i = 0; i < 32; ++i) codes[i] = bytes[2 + i] ^ 0x80;
    } else {
      read_codes<4, 16>(bytes + kFormat.bytes - 16);
    }
    if constexpr (kFormat.code_bits == 5) {
      // The product moves bit j of a nibble to bit 4 of byte j.
      const auto fifth_bits = read<uint32_t>(bytes + kFormat.bytes - 20);
      for (int i = 0; i < 32; i += 4) {
        const uint32_t four = read<uint32_t>(codes + i) | ((fifth_bits >> i & 15) * 0x02040810U & 0x10101010U);
        std::memcpy(codes + i, &four, 4);
      }
    }
  }

  [[gnu::always_inline]] void read_q2_k(const uint8_t* bytes) {
    for (int group = 0; group < kGroups; ++group) {
      group_scales[group] = static_cast<int8_t>(bytes[group] & 15);
      group_minimums[group] = bytes[group] >> 4;
    }
    read_codes<2, 32>(bytes + 16);
    scale = read<uint16_t>(bytes + 80);
    minimum = read<uint16_t>(bytes + 82);
  }

  [[gnu::always_inline]] void read_q3_k(const uint8_t* bytes) {
    read_codes<2, 32>(bytes + 32);
    read_codes<1, 32, 2>(bytes);
    for (int group = 0; group < kGroups; ++group) {
      const int low = bytes[96 + group % 8] >> (group / 8 * 4) & 15;
      const int high = bytes[104 + group % 4] >> (group / 4 * 2) & 3;
      group_scales[group] = static_cast<int8_t>((low | high << 4) - 32);
    }
    scale = read<uint16_t>(bytes + 108);
  }

  [[gnu::always_inline]] void read_q4_k_or_q5_k(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    minimum = read<uint16_t>(bytes + 2);
    // Four groups at a time. The last four keep their low bits in `rest`, and their high bits above the first four's.
    const auto scales = read<uint32_t>(bytes + 4);
    const auto minimums = read<uint32_t>(bytes + 8);
    const auto rest = read<uint32_t>(bytes + 12);
    const uint32_t all_scales[]{scales & 0x3F3F3F3F, (rest & 0x0F0F0F0F) | (scales >> 2 & 0x30303030)};
    const uint32_t all_minimums[]{minimums & 0x3F3F3F3F, (rest >> 4 & 0x0F0F0F0F) | (minimums >> 2 & 0x30303030)};
    std::memcpy(group_scales, all_scales, 8);
    std::memcpy(group_minimums, all_minimums, 8);
    read_codes<4, 32>(bytes + kFormat.bytes - 128);
    if constexpr (kFormat.code_bits == 5) read_codes<1, 32, 4>(bytes + 16);
  }

  [[gnu::always_inline]] void read_q6_k(const uint8_t* bytes) {
    read_codes<4, 64>(bytes);
    read_codes<2, 32, 4>(bytes + 128);
    std::memcpy(group_scales, bytes + 192, kGroups);
    scale = read<uint16_t>(bytes + 208);
  }

  [[gnu::always_inline]] void read_iq4_xs(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    const auto high = read<uint16_t>(bytes + 2);
    const auto low = read<uint32_t>(bytes + 4);
    for (int group = 0; group < kGroups; ++group)
      group_scales[group] = static_cast<int8_t>(((low >> group * 4 & 15) | (high >> group * 2 & 3) << 4) - 32);
    read_codes<4, 16>(bytes + 8);
  }

  // IQ2 and IQ3 store eight values, an octet, as one or two entries of a grid and their signs. `ranks` has the entries,
  // the first lowest.
  [[gnu::always_inline]] void set_octet(int octet, uint64_t ranks, uint64_t signs) {
    constexpr int kBits = kFormat.code_bits - 1;
    constexpr uint64_t kBytes = 0x0101010101010101;
    // Halves, quarters and then eighths move apart, until each rank has a byte.
    ranks = (ranks | ranks << (32 - 4 * kBits)) & 0x0000000100000001 * ((1 << 4 * kBits) - 1);
    ranks = (ranks | ranks << (16 - 2 * kBits)) & 0x0001000100010001 * ((1 << 2 * kBits) - 1);
    ranks = (ranks | ranks << (8 - kBits)) & kBytes * ((1 << kBits) - 1);
    // Byte i keeps bit i, and the sum carries it to the byte's top.
    signs = ((signs * kBytes & 0x8040201008040201) + 0x7F * kBytes) >> 7 & kBytes;
    const uint64_t eight = ranks | signs << kBits;
    std::memcpy(codes + 8 * octet, &eight, sizeof eight);
  }

  // Where seven signs are stored, the eighth makes the number of negative values even.
  [[gnu::always_inline]] static uint32_t with_eighth_sign(uint32_t signs) {
    return (signs & 127) | __builtin_parity(signs & 127) << 7;
  }

  [[gnu::always_inline]] void read_odd_scales(const uint8_t* bytes) {
    for (int group = 0; group < kGroups; ++group)
      group_scales[group] = static_cast<int8_t>(2 * (bytes[group / 2] >> group % 2 * 4 & 15) + 1);
  }

  // A word has a group's four sets of seven signs, and its scale on top. `ranks_of` takes an octet within the group.
  template <typename Ranks>
  [[gnu::always_inline]] void read_signed_group(int group, const uint8_t* bytes, const Ranks& ranks_of) {
    const auto word = read<uint32_t>(bytes);
    group_scales[group] = static_cast<int8_t>(2 * (word >> 28) + 1);
    for (int i = 0; i < 4; ++i) set_octet(4 * group + i, ranks_of(i), with_eighth_sign(word >> 7 * i));
  }

  [[gnu::always_inline]] void read_iq2_xxs(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    for (int group = 0; group < kGroups; ++group)
      read_signed_group(group, bytes + 6 + 8 * group, [&](int i) { return kIq2XxsGrid[bytes[2 + 8 * group + i]]; });
  }

  [[gnu::always_inline]] void read_iq2_xs(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    for (int octet = 0; octet < 32; ++octet) {
      const auto field = read<uint16_t>(bytes + 2 + 2 * octet);
      set_octet(octet, kIq2XsGrid[field & 511], with_eighth_sign(field >> 9));
    }
    read_odd_scales(bytes + 66);
  }

  [[gnu::always_inline]] void read_iq2_s(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    for (int octet = 0; octet < 32; ++octet) {
      const int high = bytes[66 + octet / 4] >> octet % 4 * 2 & 3;
      set_octet(octet, kIq2SGrid[bytes[2 + octet] | high << 8], bytes[34 + octet]);
    }
    read_odd_scales(bytes + 74);
  }

  [[gnu::always_inline]] void read_iq3_xxs(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    for (int group = 0; group < kGroups; ++group) {
      const uint8_t* entries = bytes + 2 + 8 * group;
      read_signed_group(group, bytes + 66 + 4 * group,
                        [&](int i) { return kIq3XxsGrid[entries[2 * i]] | kIq3XxsGrid[entries[2 * i + 1]] << 12; });
    }
  }

  [[gnu::always_inline]] void read_iq3_s(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    const auto entry = [&](int i) { return kIq3SGrid[bytes[2 + i] | (bytes[66 + i / 8] >> i % 8 & 1) << 8]; };
    for (int octet = 0; octet < 32; ++octet)
      set_octet(octet, entry(2 * octet) | entry(2 * octet + 1) << 12, bytes[74 + octet]);
    read_odd_scales(bytes + 106);
  }
};

}  // namespace weir
