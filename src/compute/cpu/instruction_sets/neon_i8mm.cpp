// Arm's i8mm beside NEON, for matrix_product.h. SMMLA multiplies eight columns of two tokens by those of two rows, and
// its lanes are [token, row].

#include "compute/cpu/instruction_sets/neon.h"
#include "compute/cpu/kernels/matrix_product.h"

namespace weir::cpu {
namespace {

struct NeonI8mm : Neon {
  static constexpr int kMatrixTokens = 4;
  static constexpr int kTokenPairs = kMatrixTokens / 2;
  static constexpr int kRowPairs = kLanes;

  // The first halves of two vectors, or their second halves.
  WEIR_INLINE static Words halves(int half, Words a, Words b) {
    return half == 0 ? __builtin_shufflevector(a, b, 0, 1, 4, 5) : __builtin_shufflevector(a, b, 2, 3, 6, 7);
  }

  template <SumShape Shape>
  struct Matrices {
    static constexpr int kGroups = Shape.values / Shape.group;

    struct Operand {
      Words octets[Shape.values / 8][kRowPairs];
      Words scales[kGroups][kRowPairs];
    };

    static void lay_out(const Words (&levels)[Shape.values / 4][2], const BlockScales<NeonI8mm, Shape>& scales,
                        Operand& into) {
      WEIR_UNROLL for (int pair = 0; pair < kRowPairs; ++pair) {
        for (int octet = 0; octet < Shape.values / 8; ++octet) {
          const Words first = levels[2 * octet][pair / 2];
          const Words second = levels[2 * octet + 1][pair / 2];
          into.octets[octet][pair] = pair % 2 == 0 ? vzip1q_u32(first, second) : vzip2q_u32(first, second);
        }
        if constexpr (kGroups > 1) {
          for (int group = 0; group < kGroups; ++group)
            into.scales[group][pair] = halves(pair % 2, scales.groups[group][pair / 2], scales.groups[group][pair / 2]);
        }
      }
    }

    WEIR_INLINE static void multiply(const Operand& weights, int /*block*/, const int8_t* codes, size_t stride,
                                     Words* totals) {
      Words all[kTokenPairs][kRowPairs]{};
#pragma GCC unroll 1
      for (int group = 0; group < kGroups; ++group) {
        int32x4_t sums[kTokenPairs][kRowPairs]{};
        WEIR_UNROLL for (int offset = 0; offset < Shape.group; offset += 8) {
          const int column = group * Shape.group + offset;
          for_each_pair([&](int tokens, int rows) {
            const int8_t* sixteen = codes + 2 * tokens * stride + column - offset % 16;
            const Words inputs = halves(offset / 8 % 2, Vectors<NeonI8mm>::load_words(sixteen),
                                        Vectors<NeonI8mm>::load_words(sixteen + stride));
            sums[tokens][rows] = vmmlaq_s32(sums[tokens][rows], bytes(inputs), bytes(weights.octets[column / 8][rows]));
          });
        }
        for_each_pair([&](int tokens, int rows) {
          const Words sum = vreinterpretq_u32_s32(sums[tokens][rows]);
          all[tokens][rows] += kGroups > 1 ? sum * weights.scales[group][rows] : sum;
        });
      }
      WEIR_UNROLL for (int token = 0; token < kMatrixTokens; ++token) {
        WEIR_UNROLL for (int vector = 0; vector < 2; ++vector) {
          totals[2 * token + vector] = halves(token % 2, all[token / 2][2 * vector], all[token / 2][2 * vector + 1]);
        }
      }
    }

    template <typename Body>
    WEIR_INLINE static void for_each_pair(const Body& body) {
      WEIR_UNROLL for (int tokens = 0; tokens < kTokenPairs; ++tokens) {
        WEIR_UNROLL for (int rows = 0; rows < kRowPairs; ++rows) body(tokens, rows);
      }
    }
  };
};

}  // namespace

constexpr MatrixUnit kNeonI8mmUnit = make_matrix_unit<NeonI8mm>("i8mm");

}  // namespace weir::cpu
