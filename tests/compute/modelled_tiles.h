// AMX's instructions as Intel's manual defines them, with their faults as test failures.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "compute/cpu/instruction_sets/avx512_amx.h"

namespace weir {

class ModelledTiles {
 public:
  static void configure(const cpu::TileShapes& wanted) {
    std::memcpy(configuration, &wanted, sizeof configuration);
    require(configuration[0] == 1, "palette 1");
    for (int byte = 1; byte < 16; ++byte) require(configuration[byte] == 0, "reserved bytes of zero");
    for (int tile = 0; tile < 16; ++tile) {
      require(rows(tile) <= (tile < 8 ? 16 : 0) && row_bytes(tile) <= (tile < 8 ? 64 : 0), "tiles that exist");
      require((rows(tile) == 0) == (row_bytes(tile) == 0), "both sizes or neither");
    }
    std::memset(tiles, 0, sizeof tiles);
  }

  static void release() { std::memset(configuration, 0, sizeof configuration); }

  template <int Tile>
  static void zero() {
    require(rows(Tile) > 0, "a configured tile");
    std::memset(tiles[Tile], 0, sizeof tiles[Tile]);
  }

  template <int Tile>
  static void load(const void* from, size_t stride) {
    zero<Tile>();
    for (int row = 0; row < rows(Tile); ++row)
      std::memcpy(tiles[Tile][row], static_cast<const char*>(from) + row * stride, row_bytes(Tile));
  }

  template <int Tile>
  static void store(void* to, size_t stride) {
    require(rows(Tile) > 0, "a configured tile");
    for (int row = 0; row < rows(Tile); ++row)
      std::memcpy(static_cast<char*>(to) + row * stride, tiles[Tile][row], row_bytes(Tile));
  }

  // TDPBSSD and TDPBSUD.
  template <int Sums, int First, int Second, bool SignedSecond>
  static void multiply() {
    static_assert(Sums != First && Sums != Second && First != Second);
    require(rows(Sums) > 0 && rows(Sums) == rows(First) && row_bytes(Sums) == row_bytes(Second) &&
                row_bytes(First) == 4 * rows(Second) && row_bytes(Sums) % 4 == 0,
            "shapes that fit");
    for (int row = 0; row < rows(Sums); ++row) {
      for (int lane = 0; lane < row_bytes(Sums); lane += 4) {
        uint32_t sum = 0;
        std::memcpy(&sum, &tiles[Sums][row][lane], sizeof sum);
        for (int column = 0; column < row_bytes(First); ++column) {
          const uint8_t second = tiles[Second][column / 4][lane + column % 4];
          sum += static_cast<int8_t>(tiles[First][row][column]) * (SignedSecond ? static_cast<int8_t>(second) : second);
        }
        std::memcpy(&tiles[Sums][row][lane], &sum, sizeof sum);
      }
    }
  }

 private:
  static int row_bytes(int tile) { return configuration[16 + 2 * tile] | configuration[17 + 2 * tile] << 8; }
  static int rows(int tile) { return configuration[48 + tile]; }

  static void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "AMX needs %s\n", what);
    std::abort();
  }

  static inline thread_local uint8_t configuration[64];
  static inline thread_local uint8_t tiles[8][16][64];
};

}  // namespace weir
