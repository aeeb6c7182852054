#include "media/images/resizer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace weir {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kOneHalf = 1 << (kFractionBits - 1);

double bicubic(double x) {
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

double lanczos(double x) {
  const auto sinc = [](double turn) {
    return turn == 0 ? 1 : std::sin(std::numbers::pi * turn) / (std::numbers::pi * turn);
  };
  return x < 3 ? sinc(x) * sinc(x / 3) : 0;
}

uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255)); }

}  // namespace

std::vector<Resizer::Window> Resizer::make_windows(int from, int to, Filter filter) {
  const double step = static_cast<double>(from) / to;
  const double widening = std::max(step, 1.0);
  const double reach = (filter == Filter::bicubic ? 2 : 3) * widening;
  std::vector<Window> windows(to);
  for (int output = 0; output < to; ++output) {
    if (from == to) {
      windows[output] = {output, {1 << kFractionBits}};
      continue;
    }
    const double centre = (output + 0.5) * step;
    const int first = std::max(0, static_cast<int>(std::floor(centre - reach + 0.5)));
    const int end = std::min(from, static_cast<int>(std::floor(centre + reach + 0.5)));
    std::vector<double> weights;
    for (int input = first; input < end; ++input)
      weights.push_back((filter == Filter::bicubic ? bicubic : lanczos)(std::abs(input - centre + 0.5) / widening));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    windows[output].first = first;
    for (const double weight : weights)
      windows[output].weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kFractionBits))));
  }
  return windows;
}

Resizer::Resizer(ImageSize from, ImageSize to, Filter filter, bool columns_first)
    : columns_first_(columns_first),
      across_(make_windows(from.width, to.width, filter)),
      down_(make_windows(from.height, to.height, filter)),
      sums_(size_t{3} * (columns_first ? from : to).width),
      mixed_(sums_.size()),
      result_{to, std::vector<uint8_t>(3 * to.pixels())} {
  for (const Window& window : down_) recent_count_ = std::max(recent_count_, window.weights.size());
  recent_.resize(recent_count_ * sums_.size());
}

void Resizer::resize_row(const uint8_t* row, uint8_t* output) const {
  for (const Window& window : across_) {
    int32_t sums[3]{kOneHalf, kOneHalf, kOneHalf};
    const uint8_t* pixel = row + size_t{3} * window.first;
    for (const int32_t weight : window.weights)
      for (int32_t& sum : sums) sum += weight * *pixel++;
    for (const int32_t sum : sums) *output++ = to_byte(sum);
  }
}

void Resizer::add_row(const uint8_t* row) {
  if (columns_first_) {
    std::copy_n(row, sums_.size(), recent_row(rows_in_++));
  } else {
    resize_row(row, recent_row(rows_in_++));
  }
  for (; rows_out_ < result_.size.height; ++rows_out_) {
    const Window& window = down_[rows_out_];
    if (window.first + std::ssize(window.weights) > rows_in_) return;
    std::ranges::fill(sums_, kOneHalf);
    size_t index = window.first;
    for (const int32_t weight : window.weights) {
      std::transform(sums_.begin(), sums_.end(), recent_row(index++), sums_.begin(),
                     [weight](int32_t sum, uint8_t byte) { return sum + weight * byte; });
    }
    uint8_t* const output = &result_.bytes[result_.offset(rows_out_)];
    std::ranges::transform(sums_, columns_first_ ? mixed_.data() : output, to_byte);
    if (columns_first_) resize_row(mixed_.data(), output);
  }
}

Image resize(const Image& image, ImageSize to, Filter filter) {
  Resizer resizer(image.size, to, filter);
  for (int row = 0; row < image.size.height; ++row) resizer.add_row(&image.bytes[image.offset(row)]);
  return resizer.take();
}

}  // namespace weir
