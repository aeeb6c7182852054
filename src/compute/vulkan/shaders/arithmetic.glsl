// Vulkan's own division and exponential differ from device to device. These take the steps of cpu/kernels/vectors.h and
// rows.h, so that a device whose fma() rounds once gives the CPU's bits.

// Correctly rounded.
float divide(float numerator, float denominator) {
  precise float inverse = 1 / denominator;
  inverse = fma(fma(-denominator, inverse, 1), inverse, inverse);
  precise float quotient = numerator * inverse;
  quotient = fma(fma(-denominator, quotient, numerator), inverse, quotient);
  quotient = fma(fma(-denominator, quotient, numerator), inverse, quotient);
  return quotient;
}

// For x up to 88.
float exponential(float x) {
  const float kRounder = 12582912;  // adding it leaves the nearest integer in the low bits
  precise float shifted = fma(x, 1.44269504, kRounder);
  precise float power = shifted - kRounder;
  precise float rest = fma(power, 2.12194440e-4, fma(power, -0.693359375, x));
  precise float series = fma(fma(fma(1.0 / 720, rest, 1.0 / 120), rest, 1.0 / 24), rest, 1.0 / 6);
  series = fma(fma(fma(series, rest, 0.5), rest, 1), rest, 1);
  precise float result = series * uintBitsToFloat(floatBitsToUint(shifted) + 127 << 23);
  return x < -87 ? 0 : result;
}

// In the order of Activation.
const uint kSilu = 0;
const uint kGelu = 1;
const uint kSigmoid = 2;
const uint kIdentity = 3;
const uint kErfGelu = 4;

float normal_logit(float x) {
  precise float square = min(x * x, 30);
  precise float series = fma(fma(fma(-1.1364119e-7, square, 5.60963185e-6), square, -9.46586544e-5), square, -1.15214323e-4);
  precise float result = x * fma(fma(series, square, 0.0727305457), square, 1.59574558);
  return result;
}

// (1 + tanh(z)) / 2 = sigmoid(2z)
float activate(float x, const uint activation) {
  if (activation == kIdentity) return x;
  precise float argument = activation == kGelu ? x * fma(x * x, 0.0713548163, 1.59576912) : x;
  if (activation == kErfGelu) argument = normal_logit(x);
  precise float result = divide(activation == kSigmoid ? 1 : x, 1 + exponential(-argument));
  return argument < -80 ? 0 : result;
}
