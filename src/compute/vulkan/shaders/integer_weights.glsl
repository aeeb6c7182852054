// Reads quantised weights of any type from the panels of panel_layout.h. A thread fetches the words of one row, or
// two that are neighbours, and unpacks them later. It holds kHeldRows rows, the scales of kHeldScaleUnits units, and the
// codes of kHeldUnits, which the shader declares. A unit is 32 values.
//
// The sums are those of cpu/kernels/integer_tile.h: a block's products are added as integers, with their groups'
// scales, and the blocks then follow each other in floating point. So every shader gives the CPU's bits.

const uint kBytes = 0x01010101u;
const uint kItemBlocks = kHeldScaleUnits / kBlockUnits;
const uint kBlockGroups = kBlockUnits * 32 / kGroupValues;
const uint kUnitGroups = kGroupValues == 16 ? 2 : 1;
const uint kBlockScales = kFloat8Scales ? 0 : kHasMinimum ? 2 : 1;
const uint kFieldWords = kBlockGroups == 1 ? 0 : kBlockGroups * (kHasMinimum ? 2 : 1) * kGroupScaleBits / 32;
const uint kBlockWords = kCompactWords > 0 ? kCompactWords : kFieldWords + kBlockUnits * kCodeBits;
const uint kBlockBytes = kPanelRows * (2 * kBlockScales + 4 * kBlockWords);
// The compact form is expanded as it is fetched.
const uint kHeldBits = kCompactWords > 0 ? 8 : kCodeBits;

uint held_scales[2 * kItemBlocks];  // each row has 16 bits
uvec2 held_fields[kItemBlocks * kFieldWords + 1];
uvec2 held_codes[kHeldUnits * kHeldBits];
uint held_row = 0;  // that is being unpacked

// Those of one row of a block are kPanelRows apart.
Words block_words(Address block, uint place) { return Words(block + kPanelRows * 2 * kBlockScales + 4 * place); }
uint word_at(Words words, uint index) { return words.at[index * kPanelRows]; }

uvec2 held_words(Words words, uint index) {
  return kHeldRows == 2 ? WordPairs(words).at[index * kPanelRows / 2] : uvec2(word_at(words, index));
}

#include "compact_weights.glsl"

// Past the row's end it reads other bytes of the slab, which is padded for that.
void fetch_scales(Address first_block, uint place) {
  [[unroll]] for (uint block = 0; block < kItemBlocks; ++block) {
    const Address start = first_block + block * kBlockBytes;
    [[unroll]] for (uint i = 0; i < kBlockScales; ++i) {
      held_scales[2 * block + i] = kHeldRows == 2 ? Words(start + 2 * place).at[i * kPanelRows / 2]
                                                  : uint(Halves(start + 2 * place).at[i * kPanelRows]);
    }
    Words words = block_words(start, place);
    [[unroll]] for (uint i = 0; i < kFieldWords; ++i)
      held_fields[block * kFieldWords + i] = kCompactWords > 0 ? uvec2(compact_field(words, i)) : held_words(words, i);
  }
}

void fetch_codes(const uint slot, Address first_block, uint place, uint unit) {
  Words words = block_words(first_block + unit / kBlockUnits * kBlockBytes, place);
  if (kCompactWords > 0) {
    expand_unit(slot, words, unit % kBlockUnits);
  } else {
    Words own = Words(Address(words) + 4 * kPanelRows * (kFieldWords + unit % kBlockUnits * kCodeBits));
    [[unroll]] for (uint i = 0; i < kCodeBits; ++i) held_codes[slot * kHeldBits + i] = held_words(own, i);
  }
}

// unpack_word() of bit_planes.h.
#define DEFINE_UNPACK(name, held)                                                                      \
  uint name(const uint bits, const uint first, const uint index) {                                     \
    if (bits == 8) return held[first + index][held_row];                                               \
    if (bits == 6) {                                                                                   \
      const uint three = first + index / 4 * 3;                                                        \
      if (index % 4 < 3) return held[three + index % 4][held_row] & 0x3F * kBytes;                     \
      return held[three][held_row] >> 6 & 0x03 * kBytes | held[three + 1][held_row] >> 4 & 0x0C * kBytes | \
             held[three + 2][held_row] >> 2 & 0x30 * kBytes;                                           \
    }                                                                                                  \
    const uint low = bits == 3 || bits == 5 ? bits - 1 : bits;                                         \
    const uint word = held[first + index / (8 / low)][held_row] >> index % (8 / low) * low;            \
    if (low == bits) return word & ((1 << low) - 1) * kBytes;                                          \
    const uint tops = held[first + low][held_row];                                                     \
    const uint top = index < low ? tops << low - index : tops >> index - low;                          \
    return word & ((1 << low) - 1) * kBytes | top & kBytes << low;                                     \
  }
DEFINE_UNPACK(unpack_codes, held_codes)
DEFINE_UNPACK(unpack_fields, held_fields)

shared uint level_table[16];

// A barrier follows.
void prepare_levels() {
  if (!kHasTable || kCodeBits == 1) return;
  const uint word = THREAD < 4 ? kTable0 : THREAD < 8 ? kTable1 : THREAD < 12 ? kTable2 : kTable3;
  if (THREAD < 16) level_table[THREAD] = word >> THREAD % 4 * 8 & 255;
}

// What code_word() leaves in every level, since it is quicker to take it out of a sum.
const uint kOffset = kHasTable || kCodeBits == 8 ? 0 : kZero;

// Four signed bytes.
uint code_word(const uint slot, const uint index) {
  const uint codes = unpack_codes(kHeldBits, slot * kHeldBits, index);
  if (!kHasTable) return kCodeBits == 8 ? codes ^ 0x80808080u : codes;
  if (kCodeBits == 1) return (kTable0 & 255) * kBytes ^ codes * ((kTable0 ^ kTable0 >> 8) & 255);
  return level_table[codes & 15] | level_table[codes >> 8 & 15] << 8 | level_table[codes >> 16 & 15] << 16 |
         level_table[codes >> 24] << 24;
}

uint level_word(const uint slot, const uint index) {
  return kOffset == 0 ? code_word(slot, index) : code_word(slot, index) + (128 - kOffset) * kBytes ^ 0x80808080u;
}

float block_scale(const uint block) {
  if (kFloat8Scales) return kUnit;
  const uint bits = held_scales[2 * block] >> 16 * held_row;
  precise float scale = (kExponentScale ? uintBitsToFloat(bits << 16) : half_to_float(bits)) * kUnit;
  return scale;
}

// The block's group scales come first, then its group minimums.
int group_field(const uint block, const uint index) {
  const uint word = unpack_fields(kGroupScaleBits == 0 ? 8 : kGroupScaleBits, block * kFieldWords, index / 4);
  const int bit = int(index % 4 * 8);
  return kGroupScaleBits == 8 ? bitfieldExtract(int(word), bit, 8) : int(bitfieldExtract(word, bit, 8));
}

// `group` counts through the held blocks.
int group_scale(const uint group) { return group_field(group / kBlockGroups, group % kBlockGroups); }
float float_group_scale(const uint group) { return float8_magnitude(uint(group_scale(group)) & 255); }

float group_minimum(const uint group) {
  const uint block = group / kBlockGroups;
  precise float minimum = half_to_float(held_scales[2 * block + 1] >> 16 * held_row);
  if (kBlockGroups > 1) minimum *= float(group_field(block, kBlockGroups + group % kBlockGroups));
  return minimum;
}
