// The fraction of a turn, in units of 2^-32, exactly. Vulkan's own sine is rough, and unspecified beyond pi.
uint turns_of(float angle) {
  const uint bits = floatBitsToUint(angle);
  const uint64_t mantissa = (bits & 0x7FFFFFu) | 0x800000u;
  const uint shift = 158 - (bits >> 23 & 255);
  // 0x28BE60DB9391054A is 2^64 / (2 pi).
  const uint64_t product = (mantissa * 0x28BE60DBul << 8) + (mantissa * 0x9391054Aul >> 24);
  const uint turns = shift < 64 ? uint(product >> shift) : 0;
  return bits >= 0x80000000u ? 0 - turns : turns;
}

vec2 cosine_and_sine(float angle) {
  const uint turns = turns_of(angle);
  const uint quarter = turns + 0x20000000u >> 30;
  precise float x = float(int(turns - (quarter << 30))) * 1.46291807927e-9;  // within pi / 4
  precise float square = x * x;
  precise float sine =
      x + x * square * (-1.0 / 6 + square * (1.0 / 120 + square * (-1.0 / 5040 + square * (1.0 / 362880))));
  precise float cosine =
      1 + square * (-0.5 + square * (1.0 / 24 + square * (-1.0 / 720 + square * (1.0 / 40320))));
  const vec2 turned = (quarter & 1) != 0 ? vec2(-sine, cosine) : vec2(cosine, sine);
  return (quarter & 2) != 0 ? -turned : turned;
}

void rotation(Step step, const uint code) {
  const float position = float(Words(step.table).at[own_row]);
  FOR_EACH_OCTET FOR_EACH_VALUE {
    const uint column = min(COLUMN + i, 2 * step.count - 1);
    // Rounded to float32, as the models were trained.
    precise float angle = position * Floats(step.weights).at[column < step.count ? column : column - step.count];
    const vec2 turn = cosine_and_sine(angle);
    VALUE(TARGET) = column < step.count ? turn.x : turn.y;
  }
}

// The row is a head, so there are 64 threads with one octet each.
shared float unturned[8][64];

void rotate(Step step, const uint code) {
  const uint octet = 0;
  Floats turns = Floats(row_address(step.source, own_row / step.group_rows, step.source_stride));
  bool is_second[8];
  uint pairs[8];
  vec2 turn[8];
  FOR_EACH_VALUE {
    is_second[i] = step.distance == 1 ? i % 2 == 1 : COLUMN + i >= step.distance;
    pairs[i] = step.distance == 1 ? (COLUMN + i) / 2 : COLUMN + i - (is_second[i] ? step.distance : 0);
    const uint pair = min(pairs[i], step.count - 1);
    turn[i] = vec2(turns.at[pair], turns.at[step.count + pair]);
  }
  barrier();
  FOR_EACH_VALUE unturned[i][THREAD] = VALUE(TARGET);
  barrier();
  FOR_EACH_VALUE {
    const uint other = (is_second[i] ? COLUMN + i - step.distance : COLUMN + i + step.distance) % 512;
    const float partner = unturned[other % 8][other / 8];
    precise float turned = VALUE(TARGET) * turn[i].x + (is_second[i] ? partner : -partner) * turn[i].y;
    if (pairs[i] < step.count) VALUE(TARGET) = turned;
  }
}
