// The steps that a product can also run for itself.

void copy(Step step, const uint code) {
  if (VARIANT == 0) {
    FOR_EACH_OCTET TARGET = SOURCE;
  } else {
    const uint row = Words(step.table).at[own_row];
    FOR_EACH_OCTET TARGET = LOAD(step.source, row, step.source_stride);
  }
}

// A short row leaves the later threads zeros, so its sum does not depend on their number.
float sum_row(Step step, const uint code, const uint turn, const bool squares) {
  precise vec4 sums = vec4(0);
  FOR_EACH_OCTET {
    const mat2x4 values = WITHIN(SOURCE);
    [[unroll]] for (uint i = 0; i < 2; ++i) sums = squares ? fma(values[i], values[i], sums) : sums + values[i];
  }
  precise float own = (sums.x + sums.y) + (sums.z + sums.w);
  return workgroup_sum(own, kThreads, turn);
}

void norm(Step step, const uint code, const uint turn) {
  precise float squares = kHeadColumns == 0 ? sum_row(step, code, turn, true) : 0;
  FOR_EACH_OCTET {
    if (kHeadColumns > 0) {
      precise vec4 sums = fma(SOURCE[1], SOURCE[1], SOURCE[0] * SOURCE[0]);
      squares = sum_of_threads((sums.x + sums.y) + (sums.z + sums.w), kHeadColumns / 8);
    }
    precise float factor = inversesqrt(squares / float(step.columns) + step.factor);
    precise mat2x4 values = SOURCE * factor;
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      if ((VARIANT & 2) != 0) values[i] *= WEIGHTS[i];
      if ((VARIANT & 1) != 0) values[i] += TARGET[i];
    }
    TARGET = values;
  }
}

void add(const uint code) {
  FOR_EACH_OCTET {
    precise mat2x4 values = TARGET + SOURCE;
    TARGET = values;
  }
}

void scale(Step step, const uint code) {
  FOR_EACH_OCTET {
    precise mat2x4 values = TARGET * step.factor;
    TARGET = values;
  }
}

void gate(Step step, const uint code) {
  const bool has_one_gate = (VARIANT & 1) != 0;
  float only = 0;
  if (has_one_gate) only = Floats(row_address(step.source, own_row, step.source_stride)).at[0];
  FOR_EACH_OCTET FOR_EACH_VALUE {
    precise float value = VALUE(TARGET) * activate(has_one_gate ? only : VALUE(SOURCE), VARIANT >> 1);
    VALUE(TARGET) = value;
  }
}

void activate_row(const uint code) { FOR_EACH_OCTET FOR_EACH_VALUE VALUE(TARGET) = activate(VALUE(TARGET), VARIANT); }

// Unlike clamp(), it keeps a NaN.
void clamp_row(Step step, const uint code) {
  const float most = uintBitsToFloat(step.distance);
  FOR_EACH_OCTET FOR_EACH_VALUE {
    const float value = VALUE(SOURCE) < step.factor ? step.factor : VALUE(SOURCE);
    VALUE(TARGET) = value > most ? most : value;
  }
}

void centre(Step step, const uint code, const uint turn) {
  precise float mean = sum_row(step, code, turn, false) / float(step.columns);
  FOR_EACH_OCTET {
    precise mat2x4 values = SOURCE - mean;
    TARGET = values;
  }
}

void soft_cap(Step step, const uint code) {
  FOR_EACH_OCTET FOR_EACH_VALUE {
    precise float grown = exp(limited(VALUE(TARGET) * (2 / step.factor), 80));
    precise float value = (grown - 1) / (grown + 1) * step.factor;
    VALUE(TARGET) = value;
  }
}

// In the CPU's order.
void mix_experts(Step step, const uint code) {
  FOR_EACH_OCTET {
    precise mat2x4 sum = mat2x4(0);
    [[unroll]] for (uint rank = 0; rank < kMixedExperts; ++rank) {
      const uint choice = own_row * kMixedExperts + rank;
      sum += LOAD(step.source, choice, step.source_stride) * Floats(step.weights).at[choice];
    }
    TARGET = sum;
  }
}
