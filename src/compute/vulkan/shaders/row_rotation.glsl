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

void rotation(Step step) {
  for (uint pair = THREAD; pair < step.count; pair += gl_WorkGroupSize.x) {
    // Rounded to float32, as the models were trained.
    precise float angle = float(Words(step.table).at[TASK]) * Floats(step.weights).at[pair];
    const vec2 turn = cosine_and_sine(angle);
    RowFloats(target_row(step)).at[pair] = turn.x;
    RowFloats(target_row(step)).at[step.count + pair] = turn.y;
  }
}

void rotate(Step step) {
  RowFloats head = RowFloats(target_row(step));
  Floats turns = Floats(row_address(step.source, TASK / step.group_rows, step.source_stride));
  for (uint pair = THREAD; pair < step.count; pair += gl_WorkGroupSize.x) {
    const uint first = step.distance == 1 ? 2 * pair : pair;
    const vec2 values = vec2(head.at[first], head.at[first + step.distance]);
    precise vec2 turned = values * turns.at[pair] + vec2(-values.y, values.x) * turns.at[step.count + pair];
    head.at[first] = turned.x;
    head.at[first + step.distance] = turned.y;
  }
}
