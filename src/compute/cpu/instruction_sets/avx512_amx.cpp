#include <immintrin.h>

#include "compute/cpu/instruction_sets/avx512.h"
#include "compute/cpu/instruction_sets/avx512_amx.h"

namespace weir::cpu {
namespace {

// GCC's intrinsics take no constant expression as a tile, and do not tell the compiler which memory they read.
struct NativeTiles {
  static void configure(const TileShapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
  static void release() { asm volatile("tilerelease"); }

  template <int Tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }

  template <int Tile>
  static void load(const void* rows, size_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(rows), "r"(stride), "i"(Tile) : "memory");
  }

  template <int Tile>
  static void store(void* rows, size_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(rows), "r"(stride), "i"(Tile) : "memory");
  }

  // The inputs are always signed.
  template <int Sums, int Inputs, int Weights, bool SignedWeights>
  static void multiply() {
    if constexpr (SignedWeights) {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
    } else {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
    }
  }
};

}  // namespace

constexpr MatrixUnit kAvx512AmxUnit = make_matrix_unit<Amx<Avx512, NativeTiles>>("AMX");

}  // namespace weir::cpu
