// Expands the compact form of panel_layout.h to the scales and codes that the wide form has.

// Word `index` of the block's codes.
uint read_digits(Words words, uint index) {
  const uint word = word_at(words, index / 5);
  const uint digit = index % 5;
  const uint power = digit == 4 ? 81 : 0x1B090301u >> digit * 8 & 255;
  const uvec2 codes = ((uvec2(word, word >> 8) & 0x00FF00FFu) * power & 0x00FF00FFu) * 3 & 0xFF00FF00u;
  return codes.x >> 8 | codes.y;
}

// Four consecutive entries, with a nibble in each byte.
uvec4 read_entries(Words words, uint index) {
  uint high = 0;
  if ((kHighBits & 2) != 0) high = word_at(words, kFirstHigh + index / 4) >> index % 4 * 2 & 3 * kBytes;
  if ((kHighBits & 1) != 0)
    high |= (word_at(words, kFirstHigh + (kHighBits & 2) + index / 8) >> index % 8 & kBytes) << (kHighBits & 2);
  const uvec4 order = uvec4(0, 16, 8, 24);
  const uvec4 indices = uvec4(word_at(words, index)) >> order & 255 | (uvec4(high) >> order & 255) << 8;
  uvec4 entries;
  [[unroll]] for (uint i = 0; i < 4; ++i) entries[i] = uint(Halves(weights.extras).at[indices[i]]);
  return (entries | entries << 12) & 15 * kBytes;
}

// Of four groups, one in each byte.
uint read_nibbles(Words words, uint index) {
  return word_at(words, kFirstScale + index / 2) >> index % 2 * 4 & 15 * kBytes;
}

uint compact_field(Words words, uint index) {
  return (read_nibbles(words, index) & (kCompactWords == kFirstSign ? 7 : 15) * kBytes) << 1 | kBytes;
}

// Bit i of byte j is for value 4i + j.
uint read_signs(Words words, uint unit) {
  if (kCompactWords == kFirstSign) return 0u - (read_nibbles(words, unit / 4) >> unit % 4 * 8 + 3 & 1);
  if (kCompactWords > kFirstSign + 1) return word_at(words, kFirstSign + unit);
  return (word_at(words, kFirstSign) >> unit / 2 * 8 + unit % 2 & 0x55) * 3 * kBytes;
}

void expand_unit(const uint slot, Words words, uint unit) {
  if (kFirstHigh == 0) {
    [[unroll]] for (uint i = 0; i < kHeldBits; ++i) held_codes[slot * kHeldBits + i].x = read_digits(words, 8 * unit + i);
    return;
  }
  uvec4 halves[2];
  if (kCodeBits == 3) {
    const uvec4 octets = read_entries(words, unit);
    halves[0] = octets.xxyy >> uvec4(0, 2, 0, 2) & 3 * kBytes;
    halves[1] = octets.zzww >> uvec4(0, 2, 0, 2) & 3 * kBytes;
  } else {
    halves[0] = read_entries(words, 2 * unit);
    halves[1] = read_entries(words, 2 * unit + 1);
  }
  const uint signs = read_signs(words, unit);
  [[unroll]] for (uint i = 0; i < kHeldBits; ++i)
    held_codes[slot * kHeldBits + i].x = halves[i / 4][i % 4] | (signs >> i & kBytes) << kCodeBits - 1;
}
