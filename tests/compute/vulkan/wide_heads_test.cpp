// Elsewhere, Gemma 4 31B on Vulkan is gibberish with a turbo cache, which loses parts of its 512-wide heads. This model
// has the 31B's attention in six narrow Q4_K_M layers, with random weights.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "compute/half.h"
#include "compute/vulkan/test_gpu.h"
#include "engine/quality.h"
#include "models/binder.h"
#include "models/runner.h"

namespace weir {
namespace {

constexpr int kVocabulary = 512;
constexpr int kReplyTokens = 8;
constexpr double kMostDivergence = 0.01;

// Random codes under fixed block scales, so that the values have a mean of 0 and a deviation of about 1/16.
WeightData centred_weights(WeightType type, int rows, int columns, unsigned seed) {
  std::mt19937 random(seed);
  const auto bytes = std::make_shared<std::vector<std::byte>>(rows * row_bytes(type, columns));
  for (std::byte& byte : *bytes) byte = static_cast<std::byte>(random());
  const auto put = [](std::byte* place, float scale) {
    const uint16_t half = float_to_half(scale);
    std::memcpy(place, &half, sizeof half);
  };
  for (size_t start = 0; start < bytes->size(); start += describe(type).block_bytes) {
    std::byte* const block = &(*bytes)[start];
    if (type == WeightType::q6_k) {
      put(block + 208, 4.6e-5F);
      continue;
    }
    // Each group's minimum is 7.5 of its steps.
    put(block, 3.7e-4F);
    put(block + 2, 7.5F * 3.7e-4F);
    std::copy_n(block + 4, 4, block + 8);
    for (std::byte& pair : std::span(block + 12, 4)) pair = pair << 4 | (pair & std::byte{15});
  }
  return {.type = type, .rows = rows, .columns = columns, .matrices = {bytes->data()}, .owner = bytes};
}

// The back ends round a product's inputs differently, which flips some codes in the cache. Layers of random weights
// would amplify that, one after another, so all but the wide attention add little to the residual stream.
Checkpoint make_narrow_31b() {
  constexpr int kWidth = 256;
  Checkpoint model{.metadata = golden("gemma_dense").checkpoint.metadata};
  const auto set = [&](const std::string& key, const Metadata::Value& value) {
    model.metadata.set("gemma4." + key, value);
  };
  for (const auto& [key, value] : {std::pair{"block_count", 6},
                                   {"embedding_length", kWidth},
                                   {"feed_forward_length", kWidth},
                                   {"attention.head_count", 32},
                                   {"attention.sliding_window", 1024}})
    set(key, int64_t{value});
  for (const std::string key : {"attention.key_length", "attention.value_length", "rope.dimension_count"}) {
    set(key, int64_t{512});
    set(key + "_swa", int64_t{256});
  }
  set("attention.head_count_kv", Metadata::Integers{16, 16, 16, 16, 16, 4});
  set("attention.sliding_window_pattern", Metadata::Integers{1, 1, 1, 1, 1, 0});
  set("final_logit_softcapping", 30.0);

  const auto matrix = [&](const std::string& name, WeightType type, int rows, int columns) {
    model.tensors[name + ".weight"] = centred_weights(type, rows, columns, model.tensors.size());
  };
  const auto vector = [&](const std::string& name, int size, float value) {
    model.tensors[name + ".weight"] = WeightData::from_floats(std::vector(size, value), 1, size);
  };
  using enum WeightType;
  matrix("token_embd", q6_k, kVocabulary, kWidth);
  matrix("output", q6_k, kVocabulary, kWidth);
  vector("output_norm", kWidth, 0.8F);
  std::vector<float> divisors(256, 1e30F);
  std::fill_n(divisors.begin(), 64, 1);
  model.tensors["rope_freqs.weight"] = WeightData::from_floats(divisors, 1, 256);
  for (int layer = 0; layer < 6; ++layer) {
    const std::string block = block_name(layer);
    const bool is_global = layer == 5;
    const int head = is_global ? 512 : 256;
    matrix(block + "attn_q", q4_k, 32 * head, kWidth);
    matrix(block + "attn_k", q4_k, (is_global ? 4 : 16) * head, kWidth);
    if (!is_global) matrix(block + "attn_v", q6_k, 16 * head, kWidth);
    matrix(block + "attn_output", q4_k, kWidth, 32 * head);
    matrix(block + "ffn_gate", q4_k, kWidth, kWidth);
    matrix(block + "ffn_up", q4_k, kWidth, kWidth);
    matrix(block + "ffn_down", q6_k, kWidth, kWidth);
    for (const char* norm : {"attn_norm", "ffn_norm"}) vector(block + norm, kWidth, 1);
    vector(block + "post_attention_norm", kWidth, is_global ? 1 : 0.06F);
    vector(block + "post_ffw_norm", kWidth, 0.06F);
    vector(block + "attn_k_norm", head, 1);
    vector(block + "attn_q_norm", head, 0.0625F);
    vector(block + "layer_output_scale", 1, 1);
  }
  return model;
}

double mean_divergence(const Rows& reference, const Rows& found) {
  QualityTally tally;
  for (size_t row = 0; row < reference.size(); ++row) tally.add(reference[row], found.at(row), 0);
  return tally.result().mean_divergence;
}

class WideHeads : public testing::TestWithParam<CacheTypes> {
 protected:
  // Prefills all but the last token of each prompt, each a prefix of the next, and decodes from there.
  void expect_agreement(const std::vector<int>& prompt_lengths) {
    std::mt19937 random(1);
    std::vector<int32_t> tokens(prompt_lengths.back() + kReplyTokens);
    for (int32_t& token : tokens) token = static_cast<int32_t>(random() % kVocabulary);
    Sequence on_cpu;
    Sequence on_gpu;
    for (const int length : prompt_lengths) {
      while (on_cpu.length() < length - 1) {
        const auto chunk = std::span(tokens).subspan(on_cpu.length(), std::min(512, length - 1 - on_cpu.length()));
        cpu.step({{&on_cpu, chunk}});
        gpu.step({{&on_gpu, chunk}});
      }
      const auto reply = [&](Runner& runner, Sequence fork, int chunk = kReplyTokens) {
        return runner.append(fork, std::span(tokens).subspan(length - 1, kReplyTokens), chunk);
      };
      const Rows expected = reply(cpu, on_cpu);
      const double divergence = mean_divergence(expected, reply(gpu, on_gpu, 1));
      EXPECT_LT(divergence, kMostDivergence) << length << " tokens";

      double least = INFINITY;
      for (const bool in_values : {false, true}) {
        if ((in_values ? GetParam().values : GetParam().keys) == CacheType::f16) continue;
        for (int block = 0; block < 4; ++block)
          least = std::min(least, mean_divergence(expected, reply(gpu, without_block(on_gpu, in_values, block))));
      }
      EXPECT_GT(least, kMostDivergence) << length << " tokens";
      fmt::print("{} tokens: mean KL {:.5f}, and at least {:.3f} without a block\n", length, divergence, least);
    }
  }

 private:
  // Zeroes the scales of one block in the 512-wide heads, as attention.comp lays them out.
  Sequence without_block(const Sequence& whole, bool in_values, int block) {
    const CacheSlot& slot = gpu.model->state_spec().cache_slots().back();
    const CacheLayout& layout = slot.layout;
    const std::vector<StatePart> parts = gpu.model->state_spec().parts(whole.length());
    const std::vector<const Buffer*> buffers = whole.buffers();
    return gpu.pool.rebuild(whole.length(), {}, [&](size_t index, Buffer& copy) {
      std::vector<std::byte> bytes(copy.bytes());
      shared_gpu->export_state(*buffers[index], bytes);
      for (int head = 0; head < layout.heads && parts[index].group == slot.group; ++head) {
        const size_t end =
            layout.page_bytes() / layout.heads * (head + 1) - (in_values ? 0 : layout.value_page_bytes());
        std::fill_n(&bytes[end - 2 * kPageTokens * (4 - block)], 2 * kPageTokens, std::byte{0});
      }
      shared_gpu->import_state(bytes, copy);
    });
  }

  static const Checkpoint& checkpoint() {
    static const Checkpoint made = make_narrow_31b();
    return made;
  }

  Runner cpu{checkpoint(), {.cache = {GetParam()}}, 2};
  Runner gpu{checkpoint(), {.cache = {GetParam()}}, shared_gpu};
};

TEST_P(WideHeads, ShortPromptAgreesWithTheCpu) { expect_agreement({6}); }

TEST_P(WideHeads, LongPromptsAgreeWithTheCpu) { expect_agreement({1021, 2533}); }

INSTANTIATE_TEST_SUITE_P(Turbo, WideHeads,
                         testing::Values(CacheTypes{CacheType::turbo3, CacheType::turbo3},
                                         CacheTypes{.keys = CacheType::turbo3}, CacheTypes{.values = CacheType::turbo3},
                                         CacheTypes{CacheType::turbo4, CacheType::turbo4}),
                         [](const auto& info) {
                           return fmt::format("{}_{}", cache_format(info.param.keys).name,
                                              cache_format(info.param.values).name);
                         });

}  // namespace
}  // namespace weir
