// Operations along one row of floats.
#pragma once

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/vectors.h"

namespace weir::cpu {

template <typename Set>
struct RowKernels {
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;

  static float dot(const float* x, const float* y, int count) {
    Floats parts[V::kStripVectors]{};
    const auto add = [&](int part, int index, int lanes) {
      parts[part] = Set::multiply_add(V::load(x + index, lanes), V::load(y + index, lanes), parts[part]);
    };
    int start = 0;
    for (; start + kStrip <= count; start += kStrip) {
      WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part) add(part, start + part * V::kLanes, V::kLanes);
    }
    WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part) {
      const int left = count - start - part * V::kLanes;
      if (left > 0) add(part, count - left, left < V::kLanes ? left : V::kLanes);
    }
    return V::sum(parts);
  }

  static void scale(const float* x, float factor, const float* weights, const float* addends, int count,
                    float* output) {
    V::for_each_vector(count, [=](int i, int lanes) {
      Floats values = V::load(x + i, lanes) * factor;
      if (weights != nullptr) values *= V::load(weights + i, lanes);
      if (addends != nullptr) values += V::load(addends + i, lanes);
      V::store(values, output + i, lanes);
    });
  }

  // What the sigmoid turns into the normal distribution function. The polynomial is a fit, which leaves GELU within
  // 1e-6.
  WEIR_INLINE static Floats normal_logit(Floats x) {
    const Floats square = x * x > 30 ? V::all(30) : x * x;
    constexpr float kTerms[]{5.60963185e-6F, -9.46586544e-5F, -1.15214323e-4F, 0.0727305457F, 1.59574558F};
    Floats series = V::all(-1.1364119e-7F);
    WEIR_UNROLL for (const float term : kTerms) series = Set::multiply_add(series, square, V::all(term));
    return x * series;
  }

  static void activate(const float* x, Activation activation, const float* factors, int count, float* output) {
    V::for_each_vector(count, [=](int i, int lanes) {
      const Floats input = V::load(x + i, lanes);
      Floats argument = activation == Activation::erf_gelu ? normal_logit(input) : input;
      // (1 + tanh(z)) / 2 = sigmoid(2z)
      if (activation == Activation::gelu)
        argument = input * Set::multiply_add(input * input, V::all(0.0713548163F), V::all(1.59576912F));
      Floats values = activation == Activation::identity
                          ? input
                          : V::times_sigmoid(activation == Activation::sigmoid ? V::all(1) : input, argument);
      if (factors != nullptr) values *= V::load(factors + i, lanes);
      V::store(values, output + i, lanes);
    });
  }

  // It keeps a NaN.
  static void clamp(const float* x, float least, float most, int count, float* output) {
    V::for_each_vector(count, [=](int i, int lanes) {
      Floats values = V::load(x + i, lanes);
      values = values < least ? V::all(least) : values;
      V::store(values > most ? V::all(most) : values, output + i, lanes);
    });
  }

  static void centre(const float* x, int count, float* output) {
    Floats parts[V::kStripVectors]{};
    V::for_each_vector(count, [&](int i, int lanes) { parts[i % kStrip / V::kLanes] += V::load(x + i, lanes); });
    const float mean = V::sum(parts) / static_cast<float>(count);
    V::for_each_vector(count, [=](int i, int lanes) { V::store(V::load(x + i, lanes) - mean, output + i, lanes); });
  }

  static void soft_cap(float* x, float limit, int count) {
    V::for_each_vector(count, [=](int i, int lanes) {
      const Floats grown = V::exp(V::load(x + i, lanes) * (2 / limit));
      V::store((grown - 1) / (grown + 1) * limit, x + i, lanes);
    });
  }

  static void rotate(float* first, float* second, const float* cosines, const float* sines, int count) {
    V::for_each_vector(count, [=](int i, int lanes) {
      const Floats a = V::load(first + i, lanes);
      const Floats b = V::load(second + i, lanes);
      const Floats cosine = V::load(cosines + i, lanes);
      const Floats sine = V::load(sines + i, lanes);
      V::store(a * cosine - b * sine, first + i, lanes);
      V::store(b * cosine + a * sine, second + i, lanes);
    });
  }
};

}  // namespace weir::cpu
