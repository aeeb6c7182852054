void copy(Step step, const bool aligned, const bool gathers) {
  uint row = TASK;
  if (gathers) row = Words(step.table).at[row];
  const Address source = row_address(step.source, row, step.source_stride);
  FOR_EACH_QUAD(column) save(step, aligned, column, load(step, aligned, source, column));
}

void norm(Step step, const bool aligned, const bool adds, const bool has_weights) {
  precise vec4 squares = vec4(0);
  FOR_EACH_QUAD(column) {
    const vec4 values = SOURCE(column);
    squares = fma(values, values, squares);
  }
  precise float own = (squares.x + squares.y) + (squares.z + squares.w);
  precise float factor = inversesqrt(workgroup_sum(own) / float(step.columns) + step.factor);
  FOR_EACH_QUAD(column) {
    precise vec4 values = SOURCE(column) * factor;
    if (has_weights) values *= load(step, aligned, step.weights, column);
    if (adds) values += TARGET(column);
    save(step, aligned, column, values);
  }
}

void add(Step step, const bool aligned) {
  FOR_EACH_QUAD(column) {
    precise vec4 values = TARGET(column) + SOURCE(column);
    save(step, aligned, column, values);
  }
}

void scale(Step step, const bool aligned) {
  FOR_EACH_QUAD(column) {
    precise vec4 values = TARGET(column) * step.factor;
    save(step, aligned, column, values);
  }
}

// SiLU, GELU, the sigmoid or none, in the order of Activation. (1 + tanh(z)) / 2 = sigmoid(2z)
float activate(float x, const uint activation) {
  if (activation == 3) return x;
  precise float argument = activation == 1 ? x * fma(x * x, 0.0713548163, 1.59576912) : x;
  precise float result = (activation == 2 ? 1 : x) * sigmoid(argument);
  return result;
}

void gate(Step step, const bool aligned, const uint variant) {
  const bool one_gate = (variant & 1) != 0;
  FOR_EACH_QUAD(column) {
    const vec4 gates = one_gate ? vec4(RowFloats(source_row(step)).at[0]) : SOURCE(column);
    precise vec4 values = TARGET(column);
    [[unroll]] for (uint i = 0; i < 4; ++i) values[i] *= activate(gates[i], variant >> 1);
    save(step, aligned, column, values);
  }
}

void activate_row(Step step, const bool aligned, const uint activation) {
  FOR_EACH_QUAD(column) {
    vec4 values = TARGET(column);
    [[unroll]] for (uint i = 0; i < 4; ++i) values[i] = activate(values[i], activation);
    save(step, aligned, column, values);
  }
}

// Unlike clamp(), it keeps a NaN.
void clamp_row(Step step, const bool aligned) {
  const vec4 least = vec4(step.factor);
  const vec4 most = vec4(uintBitsToFloat(step.distance));
  FOR_EACH_QUAD(column) {
    vec4 values = SOURCE(column);
    values = mix(values, least, lessThan(values, least));
    save(step, aligned, column, mix(values, most, greaterThan(values, most)));
  }
}

void centre(Step step, const bool aligned) {
  precise vec4 sums = vec4(0);
  FOR_EACH_QUAD(column) sums += SOURCE(column);
  precise float own = (sums.x + sums.y) + (sums.z + sums.w);
  precise float mean = workgroup_sum(own) / float(step.columns);
  FOR_EACH_QUAD(column) {
    precise vec4 values = SOURCE(column) - mean;
    save(step, aligned, column, values);
  }
}

void signed_root(Step step, const bool aligned) {
  precise vec4 sums = vec4(0);
  FOR_EACH_QUAD(column) sums += SOURCE(column);
  precise float own = (sums.x + sums.y) + (sums.z + sums.w);
  precise float sum = workgroup_sum(own) * step.factor;
  if (THREAD == 0) RowFloats(target_row(step)).at[0] = sign(sum) * sqrt(max(abs(sum), 1e-6));
}

void soft_cap(Step step, const bool aligned) {
  FOR_EACH_QUAD(column) {
    precise vec4 values = TARGET(column) * (2 / step.factor);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const float grown = exp(limited(values[i], 80));
      values[i] = (grown - 1) / (grown + 1) * step.factor;
    }
    save(step, aligned, column, values);
  }
}

// Every 32 values become an Operand of integer_operands.glsl.
void quantise(Step step, const bool aligned) {
  for (uint unit = piece_start() / 32 + THREAD; unit < piece_end(step) / 32; unit += gl_WorkGroupSize.x) {
    vec4 values[8];
    // Magnitudes are compared as integers, so that a NaN wins and reaches the output.
    uvec4 magnitudes = uvec4(0);
    [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
      values[quad] = SOURCE(32 * unit + 4 * quad);
      magnitudes = max(magnitudes, floatBitsToUint(values[quad]) & 0x7FFFFFFFu);
    }
    const float largest = uintBitsToFloat(max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w)));
    precise float inverse = largest > 1e-30 ? 127 / largest : 0;
    uvec4 codes[2];
    ivec2 sums = ivec2(0);
    [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
      precise vec4 steps = values[quad] * inverse;
      const ivec4 levels = ivec4(roundEven(steps));
      const uvec4 bytes = (uvec4(levels) & 255) << uvec4(0, 8, 16, 24);
      codes[quad / 4][quad % 4] = bytes.x | bytes.y | bytes.z | bytes.w;
      sums[quad / 4] += levels.x + levels.y + levels.z + levels.w;
    }
    precise vec4 terms = largest / 127 * vec4(1, sums.x + sums.y, sums);
    RowWordQuads operand = RowWordQuads(target_row(step) + 48 * unit);
    operand.at[0] = codes[0];
    operand.at[1] = codes[1];
    operand.at[2] = floatBitsToUint(terms);
  }
}

void mix_experts(Step step, const bool aligned) {
  FOR_EACH_QUAD(column) {
    precise vec4 sum = vec4(0);
    for (uint choice = TASK * step.count; choice < (TASK + 1) * step.count; ++choice) {
      const vec4 values = load(step, aligned, row_address(step.source, choice, step.source_stride), column);
      sum = fma(values, vec4(Floats(step.weights).at[choice]), sum);
    }
    save(step, aligned, column, sum);
  }
}
