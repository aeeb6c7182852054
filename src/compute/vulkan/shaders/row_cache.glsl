// Steps whose row is one attention head. There are 64 threads, and each holds an octet: eight consecutive values.
// docs/cache-types.md describes the encodings, and attention.comp the pages.
#include "cache_tables.glsl"
#include "stretches.glsl"

ARRAY(writeonly, OutputHalves, uint16_t, 2);

const float kLargestHalf = 65504;
const uint kTrials = 5;

shared vec4 exchanged[2][64];
shared vec2 block_parts[kTrials][64];
shared uint head_codes[512];

mat2x4 source_octet(Step step, const uint code) {
  const uint octet = 0;
  return WITHIN(SOURCE);
}

vec4 transform_quad(vec4 x) {
  precise vec4 pairs = x.xxzz + x.yyww * vec4(1, -1, 1, -1);
  precise vec4 result = pairs.xyxy + pairs.zwzw * vec4(1, 1, -1, -1);
  return result;
}

// Walsh-Hadamard, over runs of `size` values.
mat2x4 transform(mat2x4 octet, uint size) {
  const vec4 low = transform_quad(octet[0]);
  const vec4 high = transform_quad(octet[1]);
  precise mat2x4 x = mat2x4(low + high, low - high);
  [[unroll]] for (uint level = 0; level < 6; ++level) {
    const uint stride = 1 << level;
    if (stride >= size / 8) break;
    barrier();
    exchanged[0][THREAD] = x[0];
    exchanged[1][THREAD] = x[1];
    barrier();
    x = mat2x4(exchanged[0][THREAD ^ stride], exchanged[1][THREAD ^ stride]) + x * ((THREAD & stride) != 0 ? -1 : 1);
  }
  return x;
}

mat2x4 with_signs(Step step, mat2x4 octet, uint round) {
  CacheTables tables = CacheTables(step.weights);
  return matrixCompMult(octet, mat2x4(tables.signs[round][2 * THREAD], tables.signs[round][2 * THREAD + 1]));
}

mat2x4 scramble(Step step, mat2x4 octet, const bool undoes) {
  const uint size = step.columns & 0 - step.columns;
  if (!undoes) octet = with_signs(step, octet, 0);
  precise mat2x4 halfway = with_signs(step, transform(octet, size), 1) * ldexp(1.0, -findLSB(size));
  octet = transform(halfway, size);
  return undoes ? with_signs(step, octet, 0) : octet;
}

void scramble_head(Step step, const uint code) {
  const uint octet = 0;
  TARGET = scramble(step, source_octet(step, code), VARIANT != 0);
}

// Saturates, and rounds to the nearest. packHalf2x16 rounds toward zero on some devices.
uint to_half(float value) {
  const uint magnitude = floatBitsToUint(limited(value, kLargestHalf)) & 0x7FFFFFFFu;
  const uint sign = floatBitsToUint(value) >> 16 & 0x8000;
  if (magnitude > 0x7F800000u) return 0x7E00;
  if (magnitude < 0x38800000u) return sign | uint(roundEven(uintBitsToFloat(magnitude) * 16777216.0));
  return sign | (magnitude - 0x38000000u + 0xFFF + (magnitude >> 13 & 1)) >> 13;
}

// The value of the greatest magnitude gets the lowest code, which has no opposite. Returns the scale as f16.
uint quantise_uniformly(mat2x4 octet, const uint bits) {
  vec2 extremes = vec2(kLowest);
  FOR_EACH_VALUE extremes = max(extremes, vec2(VALUE(octet), -VALUE(octet)));
  block_parts[0][THREAD] = extremes;
  barrier();
  [[unroll]] for (uint other = 1; other < 4; ++other) extremes = max(extremes, block_parts[0][THREAD ^ other]);
  const float half_of_codes = float(1 << bits - 1);
  const uint scale = to_half((extremes.x > extremes.y ? -extremes.x : extremes.y) / half_of_codes);
  precise float inverse = half_to_float(scale) != 0 ? 1 / half_to_float(scale) : 0;
  FOR_EACH_VALUE {
    precise float steps = clamp(VALUE(octet) * inverse, -half_of_codes, half_of_codes - 1);
    head_codes[8 * THREAD + i] = uint(int(roundEven(steps))) & (1 << bits) - 1;
  }
  return scale;
}

vec2 block_sum(Step step, uint part) {
  const uint octets = step.count / 8;
  precise vec2 sum = vec2(0);
  for (uint other = 0; other < octets; ++other) sum += block_parts[part][(THREAD & 0 - octets) + other];
  return sum;
}

// Rounds value / deviation to the nearest levels. Returns the dot product of values and levels, and the levels' energy.
vec2 round_to_levels(mat2x4 octet, const uint bits, float levels[8], float deviation) {
  const uint half_of_codes = 1 << bits - 1;
  precise vec2 fit = vec2(0);
  FOR_EACH_VALUE {
    uint code = 0;
    float level = levels[0];
    [[unroll]] for (uint index = 1; index < 8; ++index) {
      precise float edge = (levels[index - 1] + levels[index]) / 2 * deviation;
      const bool is_beyond = index < half_of_codes && abs(VALUE(octet)) > edge;
      code = is_beyond ? index : code;
      level = is_beyond ? levels[index] : level;
    }
    head_codes[8 * THREAD + i] = VALUE(octet) < 0 ? code + half_of_codes : code;
    fit += level * vec2(abs(VALUE(octet)), level);
  }
  return fit;
}

// Indexing an array would put it in memory on NVIDIA's GPUs.
float factor_of_trial(uint trial) {
  return trial == 0 ? 1 : trial == 1 ? 0.85 : trial == 2 ? 0.925 : trial == 3 ? 1.075 : 1.15;
}

// Tries a few deviations near the block's own, for the codes that point most nearly in its direction. The scale then
// restores its length.
uint quantise_by_codebook(Step step, mat2x4 octet, const uint bits) {
  float levels[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) levels[i] = CacheTables(step.weights).levels[(1 << bits) + i];
  precise float own_energy = 0;
  FOR_EACH_VALUE own_energy = fma(VALUE(octet), VALUE(octet), own_energy);
  block_parts[0][THREAD] = vec2(own_energy);
  barrier();
  const float energy = block_sum(step, 0).x;
  precise float deviation = sqrt(energy / float(step.count));
  barrier();
  [[dont_unroll]] for (uint trial = 0; trial < kTrials; ++trial)
    block_parts[trial][THREAD] = round_to_levels(octet, bits, levels, deviation * factor_of_trial(trial));
  barrier();
  vec3 best = vec3(-1, 1, 1);  // closeness, factor and the levels' energy
  [[dont_unroll]] for (uint trial = 0; trial < kTrials; ++trial) {
    const vec2 fit = block_sum(step, trial);
    precise float closeness = fit.x * fit.x / fit.y;
    if (closeness > best.x) best = vec3(closeness, factor_of_trial(trial), fit.y);
  }
  round_to_levels(octet, bits, levels, deviation * best.y);
  precise float scale = sqrt(energy / best.z);
  return to_half(scale);
}

void store_head(Step step, const uint code) {
  const uint bits = VARIANT >> 1;
  const uvec4 place = WordQuads(step.table).at[own_row / step.group_rows];  // the page's address, and the slot
  const Address part = packUint2x32(place.xy) + step.target + own_row % step.group_rows * step.head_bytes;
  OutputWords words = OutputWords(part + 4 * place.z * step.target_stride);
  mat2x4 octet = source_octet(step, code);
  if (bits == 16) {
    [[unroll]] for (uint i = 0; i < 8; i += 2) {
      const uint word = to_half(VALUE(octet)) | to_half(octet[i / 4][i % 4 + 1]) << 16;
      if (8 * THREAD < step.columns) words.at[(4 * THREAD + i / 2) * step.distance] = word;
    }
    return;
  }
  FOR_EACH_VALUE VALUE(octet) = limited(VALUE(octet), kLargestHalf);
  octet = scramble(step, octet, false);
  const uint scale = (VARIANT & 1) != 0 ? quantise_by_codebook(step, octet, bits) : quantise_uniformly(octet, bits);
  if (8 * THREAD < step.columns && 8 * THREAD % step.count == 0) {
    OutputHalves scales = OutputHalves(part + step.columns * bits * kPageTokens / 8);
    scales.at[8 * THREAD / step.count * kPageTokens + place.z] = uint16_t(scale);
  }
  barrier();
  for (uint index = THREAD; index < step.columns * bits / 32; index += 64) {
    uint word = 0;
    for (uint value = 32 * index / bits; value * bits < 32 * (index + 1); ++value) {
      const int shift = int(value * bits - 32 * index);
      word |= shift < 0 ? head_codes[value] >> -shift : head_codes[value] << shift;
    }
    words.at[index * step.distance] = word;
  }
}

void merge_stretches(Step step, const uint code) {
  const uint octet = 0;
  const uvec4 partials = WordQuads(step.table).at[own_row / step.group_rows];  // the first, their stride and number
  const Address first = row_address(step.source, partials.x + own_row % step.group_rows, step.source_stride);
  const uint stride = partials.y * step.source_stride;
  uint peak = to_ordered(kLowest);
  for (uint index = THREAD % kLanes; index < partials.z; index += kLanes)
    peak = max(peak, to_ordered(Floats(row_address(first, index, stride)).at[step.columns]));
  TARGET = merge_octet(first, stride, partials.z, step.columns, min(2 * THREAD, step.columns / 4 - 2),
                       from_ordered(subgroupMax(peak)));
}
