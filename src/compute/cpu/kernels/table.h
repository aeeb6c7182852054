// Instantiates every kernel for one instruction set.
#pragma once

#include <utility>

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/attention.h"
#include "compute/cpu/kernels/compact_product.h"
#include "compute/cpu/kernels/delta_net.h"
#include "compute/cpu/kernels/float8_product.h"
#include "compute/cpu/kernels/float_product.h"
#include "compute/cpu/kernels/integer_product.h"
#include "compute/cpu/kernels/probes.h"
#include "compute/cpu/kernels/rows.h"
#include "compute/panel_packing.h"

namespace weir::cpu {

template <typename Set, WeightType Type>
constexpr ProductKernels make_product_kernels() {
  ProductKernels kernels{};
  if constexpr (Type == WeightType::f8_e4m3) {
    using Product = Float8Product<Set>;
    kernels = {Product::Wide::input_bytes, Product::prepare, nullptr, Product::multiply};
  } else if constexpr (block_format(Type).values == 1) {
    using Product = FloatProduct<Set, Type>;
    kernels = {Product::input_bytes, Product::prepare, Product::multiply};
  } else {
    using Product = IntegerProduct<Set, wide_twin(Type)>;
    kernels = {Product::Input::input_bytes, Product::Input::template prepare<Product::Plan::kZero>};
    if constexpr (!runs_compact(Type, false)) kernels.multiply_wide = Product::multiply;
    if constexpr (runs_compact(Type, true)) kernels.multiply_compact = CompactProduct<Set, Type>::multiply;
  }
  return kernels;
}

template <typename Set, WeightType Type>
constexpr ProductKernels make_integer_product_kernels() {
  if constexpr (block_format(Type).values > 1) return make_product_kernels<Set, Type>();
  return {};
}

// Only those that multiply integers, for a set that shares the others.
template <typename Set, int... Types>
constexpr IntegerKernels make_integer_kernels(std::integer_sequence<int, Types...> /*types*/) {
  return {{make_integer_product_kernels<Set, static_cast<WeightType>(Types)>()...},
          ProbeKernels<Set>::multiply_add_in_registers};
}

template <typename Set, int... Types>
constexpr Kernels make_kernels(const char* name, std::integer_sequence<int, Types...> /*types*/) {
  static_assert(Vectors<Set>::kPanelRows <= kMostPanelRows);
  return {.name = name,
          .panel_rows = Vectors<Set>::kPanelRows,
          .products = {make_product_kernels<Set, static_cast<WeightType>(Types)>()...},
          .dot = RowKernels<Set>::dot,
          .scale = RowKernels<Set>::scale,
          .activate = RowKernels<Set>::activate,
          .clamp = RowKernels<Set>::clamp,
          .centre = RowKernels<Set>::centre,
          .soft_cap = RowKernels<Set>::soft_cap,
          .rotate = RowKernels<Set>::rotate,
          .scramble = Scrambling<Set>::scramble,
          .unscramble = Scrambling<Set>::unscramble,
          .store_key = AttentionKernels<Set>::store_key,
          .store_value = AttentionKernels<Set>::store_value,
          .attend = AttentionKernels<Set>::attend,
          .merge = AttentionKernels<Set>::merge,
          .convolve = DeltaNetKernels<Set>::convolve,
          .delta_steps = DeltaNetKernels<Set>::delta_steps,
          .streams = {ProbeKernels<Set>::template stream<1>, ProbeKernels<Set>::template stream<8>},
          .multiply_add_in_registers = ProbeKernels<Set>::multiply_add_in_registers};
}

template <typename Set>
constexpr Kernels make_kernels(const char* name) {
  return make_kernels<Set>(name, std::make_integer_sequence<int, kWeightTypeCount>{});
}

}  // namespace weir::cpu
