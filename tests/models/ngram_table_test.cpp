#include "models/qwen/ngram_table.h"

#include <gtest/gtest.h>

#include <numeric>

#include "compute/cpu/cpu_backend.h"
#include "models/golden.h"

namespace weir {
namespace {

constexpr int32_t kEndOfText = 248044;

// With Qwen3.8-Flash-Next's constants, which no float holds. The rows are never read.
std::vector<int64_t> flash_next_rows(const std::vector<int32_t>& tokens) {
  const Metadata::Integers primes{20000003, 20000023, 20000033, 20000047, 20000059, 20000063, 20000069, 20000077,
                                  20000081, 20000093, 20000107, 20000147, 20000153, 20000159, 20000161, 20000171};
  Metadata::Integers offsets(primes.size());
  std::exclusive_scan(primes.begin(), primes.end(), offsets.begin(), int64_t{0});
  Checkpoint checkpoint = golden("qwen4_experts").checkpoint;
  checkpoint.tensors.at(kLayerEmbeddings).rows = 320'001'536 / 4;
  for (const auto& [key, value] :
       Metadata::Entries{{"heads_per_ngram", int64_t{8}},
                         {"eos_token_id", int64_t{kEndOfText}},
                         {"layer_multipliers", Metadata::Integers{23703573157769, 20109073645365, 8052911324071}},
                         {"head_vocab_sizes", primes},
                         {"head_offsets", offsets}})
    checkpoint.metadata.set("qwen4exp.ple." + key, value);
  const std::unique_ptr<Backend> backend = make_cpu_backend(1);
  Binder binder(checkpoint, *backend, {}, 248320);
  std::vector<int64_t> rows;
  NgramTable(binder).append_rows(tokens, rows);
  return rows;
}

TEST(NgramRows, AreThoseOfTheReference) {
  const std::vector<int64_t> rows = flash_next_rows({kEndOfText, kEndOfText, kEndOfText});
  EXPECT_EQ(rows.at(0), 9663979);
  EXPECT_EQ(rows.at(8), 170054832);
}

TEST(NgramRows, ReachBackToTheStartOrTheEndOfAText) {
  EXPECT_EQ(flash_next_rows({5, -1, -1}), flash_next_rows({5, kEndOfText, kEndOfText}));
  EXPECT_EQ(flash_next_rows({5, kEndOfText, 7}), flash_next_rows({5, kEndOfText, kEndOfText}));
  EXPECT_NE(flash_next_rows({kEndOfText, 6, 7}), flash_next_rows({kEndOfText, 6, 8}));
}

}  // namespace
}  // namespace weir
