// Intel's AMX beside AVX-512, for matrix_product.h. `Tiles` supplies the instructions: the processor's, or a model of
// them in the tests.
//
// Taking sums out of a tile costs more than making them, so a group's scale is multiplied into its levels beforehand.
// That gives 16 bits, whose low and high bytes are multiplied apart, and the sums come out once for each block.
#pragma once

#include "compute/cpu/kernels/matrix_product.h"

namespace weir::cpu {

// What LDTILECFG reads.
struct alignas(64) TileShapes {
  uint8_t palette = 1;
  uint8_t reserved[15]{};
  uint16_t row_bytes[16]{};
  uint8_t rows[16]{};
};

template <typename Avx512Set, typename Tiles>
struct Amx : Avx512Set {
  using Words = typename Avx512Set::Words;
  static constexpr int kMatrixTokens = 16;

  template <SumShape Shape>
  class Matrices {
    static constexpr int kPlanes = Shape.values > Shape.group ? 2 : 1;
    static constexpr int kWords = Shape.values / 4;
    static constexpr int kStepColumns = Shape.values < 64 ? Shape.values : 64;
    // Tiles 0 to 3 hold sums.
    static constexpr int kInputTile = 4;
    static constexpr int kWeightTile = 6;
    static constexpr size_t kRowBytes = 2 * sizeof(Words);

   public:
    // The last plane is signed. One before it holds the low bytes.
    struct Operand {
      Words planes[kPlanes][kWords][2];
    };

    Matrices() { Tiles::configure(kShapes); }
    Matrices(const Matrices&) = delete;
    Matrices& operator=(const Matrices&) = delete;
    // Tiles in use make every switch of threads slower.
    ~Matrices() { Tiles::release(); }

    static void lay_out(const Words (&levels)[kWords][2], const BlockScales<Amx, Shape>& scales, Operand& into) {
      using Shorts = int16_t __attribute__((vector_size(64)));
      for (int word = 0; word < kWords; ++word) {
        WEIR_UNROLL for (int vector = 0; vector < 2; ++vector) {
          const Words four = levels[word][vector];
          if constexpr (kPlanes == 1) {
            into.planes[0][word][vector] = four;
          } else {
            const Words scale = scales.groups[4 * word / Shape.group][vector];
            const auto twice = reinterpret_cast<Shorts>((scale & 0xFFFF) | scale << 16);
            const auto even = reinterpret_cast<Words>((reinterpret_cast<Shorts>(four << 8) >> 8) * twice);
            const auto odd = reinterpret_cast<Words>((reinterpret_cast<Shorts>(four) >> 8) * twice);
            into.planes[0][word][vector] = (even & 0x00FF00FF) | (odd << 8 & 0xFF00FF00);
            into.planes[1][word][vector] = (even >> 8 & 0x00FF00FF) | (odd & 0xFF00FF00);
          }
        }
      }
    }

    WEIR_INLINE static void multiply(const Operand& weights, int block, const int8_t* codes, size_t stride,
                                     Words* totals) {
      if constexpr (kPlanes == 2) {
        Words high[2 * kMatrixTokens];
        multiply_plane<0, false>(weights.planes[0], codes, stride, totals);
        multiply_plane<1, true>(weights.planes[1], codes, stride, high);
        for (int index = 0; index < 2 * kMatrixTokens; ++index) totals[index] += high[index] << 8;
      } else if (block % 2 == 0) {
        multiply_plane<0, true>(weights.planes[0], codes, stride, totals);
      } else {
        multiply_plane<1, true>(weights.planes[0], codes, stride, totals);
      }
    }

   private:
    static constexpr TileShapes kShapes = [] {
      TileShapes shapes;
      for (int tile = 0; tile < 8; ++tile) {
        shapes.rows[tile] = tile < kWeightTile ? kMatrixTokens : kStepColumns / 4;
        shapes.row_bytes[tile] = tile >= kInputTile && tile < kWeightTile ? kStepColumns : sizeof(Words);
      }
      return shapes;
    }();

    // Tiles are not renamed, so consecutive calls take turns at the two sides, and can overlap.
    template <int Side, bool Signed>
    WEIR_INLINE static void multiply_plane(const Words (&plane)[kWords][2], const int8_t* codes, size_t stride,
                                           Words* sums) {
      Tiles::template zero<2 * Side>();
      Tiles::template zero<2 * Side + 1>();
      for (int column = 0; column < Shape.values; column += kStepColumns) {
        Tiles::template load<kInputTile + Side>(codes + column, stride);
        Tiles::template load<kWeightTile>(&plane[column / 4][0], kRowBytes);
        Tiles::template multiply<2 * Side, kInputTile + Side, kWeightTile, Signed>();
        Tiles::template load<kWeightTile + 1>(&plane[column / 4][1], kRowBytes);
        Tiles::template multiply<2 * Side + 1, kInputTile + Side, kWeightTile + 1, Signed>();
      }
      Tiles::template store<2 * Side>(sums, kRowBytes);
      Tiles::template store<2 * Side + 1>(sums + 1, kRowBytes);
    }
  };
};

}  // namespace weir::cpu
