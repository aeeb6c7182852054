#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "formats/test_files.h"
#include "models/families.h"

namespace weir {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kTiedQwen =
    R"({"model_type": "qwen3_5_moe", "tie_word_embeddings": true, "text_config": {"num_hidden_layers": 2}})";

class Snapshot : public testing::Test {
 protected:
  void write(const std::string& config, const TestTensors& tensors = {}) const {
    folder.write("config.json", config);
    folder.write("model.safetensors", safetensors_bytes(tensors));
  }

  Checkpoint read() const { return read_checkpoint(folder.path(), families()); }

  void expect_refusal(const std::string& cause) const {
    EXPECT_THAT(read_error(folder.path()), testing::AllOf(StartsWith(folder.path()), HasSubstr(cause)));
  }

  ScratchFolder folder;
};

TEST_F(Snapshot, ConfigurationsMeanWhatTheyMeanToTransformers) {
  const json cases = json::parse(file_text(WEIR_TEST_DATA "/formats/configs.json"));
  ASSERT_FALSE(cases.empty());
  for (const json& golden : cases) {
    TestTensors tensors;
    for (int layer = 0; layer < golden["keys"]["block_count"].get<int>(); ++layer)
      tensors[fmt::format("model.layers.{}.self_attn.v_proj.weight", layer)] = {};
    for (const json& config : golden["configs"]) {
      SCOPED_TRACE(config.dump());
      write(config.dump(), tensors);
      EXPECT_EQ(read_error(folder.path()).empty(), golden["tied"].get<bool>());
      TestTensors untied = tensors;
      untied["lm_head.weight"] = {};
      write(config.dump(), untied);
      const Checkpoint checkpoint = read();
      for (const auto& entry : golden["keys"].items()) {
        const json values = entry.value().is_array() ? entry.value() : json::array({entry.value()});
        EXPECT_EQ(checkpoint.metadata.list<float>(checkpoint.architecture() + "." + entry.key()),
                  values.get<std::vector<float>>())
            << entry.key();
      }
    }
  }
}

TEST_F(Snapshot, RefusesByNameWhatItCannotExpress) {
  const std::map<std::string, std::string> causes{
      {R"("mistral")", R"(model_type "mistral")"},
      {R"("llama", "rope_scaling": {"rope_type": "llama3"})", R"(rope_scaling.rope_type = "llama3")"},
      {R"("llama", "rope_scaling": {"type": "dynamic", "factor": 2})", R"(rope_scaling.type = "dynamic")"},
      {R"("llama", "is_causal": false)", "is_causal"},
      {R"("llama", "partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {R"("llama", "attention_bias": true)", "attention_bias"},
      {R"("llama", "mlp_bias": true)", "mlp_bias"},
      {R"("llama", "hidden_act": "relu")", R"(hidden_act = "relu")"},
      {R"("llama", "num_attention_heads": 0)", "num_attention_heads is 0"},
      {R"("llama", "hidden_size": "wide")", "hidden_size holds a string"},
      {R"("llama", "quantization_config": {"quant_method": "awq"})", R"(quantised with "awq")"},
      {R"("qwen3_5", "text_config": {"rope_parameters": {"rope_type": "longrope"}})", "longrope"},
      {R"("qwen3_5_text", "full_attention_interval": 0)", "full_attention_interval is 0"},
      {R"("qwen3_5_text", "num_hidden_layers": 1, "layer_types": ["mamba"])", "mamba"},
      {R"("qwen3_5_text", "layer_types": ["full_attention"])", "1 values for 32 layers"},
      {R"("gemma4_text", "num_hidden_layers": 9999999999)", "num_hidden_layers is 9999999999"},
      {R"("gemma4_text", "use_bidirectional_attention": "all")", "use_bidirectional_attention"},
      {R"("gemma4_text", "enable_moe_block": true)", "moe_intermediate_size is missing"},
      {R"("gemma4_text", "per_layer_config": {"30": {"head_dim": 8}})", "per_layer_config.30"},
      {R"("gemma4_text", "per_layer_config": {"5": {"head_dim": 8}})", "several head sizes"},
      {R"("gemma4_text", "per_layer_config": {"5": {"skip": ["mlp"]}})", "per_layer_config.5.skip"},
      {R"("gemma4_text")", "v_proj.weight is missing"},
      {R"("llama", "deep": )" + std::string(100000, '[') + std::string(100000, ']'), "nested more than 64 deep"},
  };
  for (const auto& [config, cause] : causes) {
    write(R"({"model_type": )" + config + "}");
    expect_refusal(cause);
  }
}

TEST_F(Snapshot, NamesMayRepeatTheirPrefixes) {
  write(kTiedQwen, {{"model.language_model.language_model.language_model.norm.weight", {}},
                    {"language_model.model.embed_tokens.weight", {}},
                    {"model.language_model.visual.patch", {}}});
  EXPECT_THAT(read().tensors, ElementsAre(testing::Key("output_norm.weight"), testing::Key("token_embd.weight")));
}

TEST_F(Snapshot, RefusesRotatedWeights) {
  write(kTiedQwen);
  folder.write("hadamard_packing.json", "{}");
  expect_refusal("hadamard_packing.json");
}

TEST_F(Snapshot, TransformsQwensSmallTensorsAndMapsTheRest) {
  const std::string layer = "model.language_model.layers.1.";
  write(kTiedQwen, {{layer + "input_layernorm.weight", {{2}, {0, 0.5}}},
                    {layer + "linear_attn.norm.weight", {{1}, {0.5}}},
                    {layer + "linear_attn.A_log", {{2}, {0, 1}}},
                    {layer + "linear_attn.conv1d.weight", {{3, 1, 2}, {1, 2, 3, 4, 5, 6}}},
                    {layer + "mlp.experts.gate_up_proj", {{2, 2, 1}, {1, 2, 3, 4}}},
                    {"model.visual.patch", {.type = "I32"}},
                    {"mtp.norm.weight", {}}});
  const Checkpoint checkpoint = read();
  EXPECT_EQ(checkpoint.tensors.size(), 5);
  EXPECT_TRUE(checkpoint.metadata.get<bool>(kGroupedValueHeads));
  EXPECT_THAT(checkpoint.tensor("blk.1.attn_norm.weight").to_floats(), ElementsAre(1, 1.5));
  EXPECT_THAT(checkpoint.tensor("blk.1.ssm_norm.weight").to_floats(), ElementsAre(0.5));
  EXPECT_THAT(checkpoint.tensor("blk.1.ssm_a").to_floats(), ElementsAre(-1, testing::FloatEq(-2.7182817F)));
  EXPECT_THAT(checkpoint.tensor("blk.1.ssm_conv1d.weight", 3, 2).to_floats(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_TRUE(checkpoint.tensor("blk.1.ffn_gate_up_exps.weight", 2, 1, 2).mapped);
}

TEST_F(Snapshot, AsksQwenForDeltaNetSizesOnlyWhereItHasSuchALayer) {
  for (const char* const type : {"qwen3_5_text", "qwen3_5_moe_text"}) {
    const auto write_with_interval = [&](int interval) {
      write(fmt::format(R"({{"model_type": "{}", "num_hidden_layers": 2, "tie_word_embeddings": true,
                             "full_attention_interval": {}, "linear_num_value_heads": 0}})",
                        type, interval),
            {{"model.norm.weight", {}}});
    };
    write_with_interval(1);
    EXPECT_FALSE(read().metadata.contains(read().architecture() + ".ssm.time_step_rank"));
    write_with_interval(2);
    EXPECT_THAT(load_error([&] { read(); }), testing::HasSubstr("linear_num_value_heads is 0"));
  }
}

TEST_F(Snapshot, GivesGemmaItsDivisorsAndWidths) {
  write(R"({"model_type": "gemma4_text", "num_hidden_layers": 2, "num_kv_shared_layers": 1, "global_head_dim": 8,
            "intermediate_size": 3, "use_double_wide_mlp": true})",
        {{"model.layers.0.self_attn.v_proj.weight", {}}});
  EXPECT_THAT(read().tensor("rope_freqs.weight").to_floats(), ElementsAre(1, 1e30F, 1e30F, 1e30F));
  EXPECT_THAT(read().metadata.list<int>("gemma4.feed_forward_length"), ElementsAre(3, 6));
}

TEST_F(Snapshot, StacksSingleExpertsAcrossShardsInNumericOrder) {
  std::array<TestTensors, 2> shards;
  std::vector<float> expected;
  for (int expert = 0; expert < 12; ++expert) {
    expected.push_back(static_cast<float>(expert));
    shards[expert % 2][fmt::format("model.layers.0.mlp.experts.{}.up_proj.weight", expert)] = {{1, 1},
                                                                                               {expected.back()}};
  }
  folder.write("config.json", kTiedQwen);
  folder.write("model.safetensors.index.json", R"({"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}})");
  folder.write("a.safetensors", safetensors_bytes(shards[0]));
  expect_refusal("b.safetensors: No such file");
  folder.write("b.safetensors", safetensors_bytes(shards[0]));
  expect_refusal("appears in two shards");
  folder.write("b.safetensors", safetensors_bytes({}));
  expect_refusal("expert 1 of blk.0.ffn_up_exps.weight is missing");
  folder.write("b.safetensors", safetensors_bytes(shards[1]));
  const WeightData stack = read().tensor("blk.0.ffn_up_exps.weight", 1, 1, 12);
  EXPECT_EQ(stack.to_floats(), expected);
  shards[1].begin()->second = {{1, 2}, {0, 0}};
  folder.write("b.safetensors", safetensors_bytes(shards[1]));
  expect_refusal("differs from the others");
}

TEST_F(Snapshot, AnIndexCannotReachOutsideItsFolder) {
  const std::string outside = folder.write("outside.safetensors", safetensors_bytes({}));
  folder.write("model/config.json", kTiedQwen);
  for (const std::string& shard : {outside, std::string("../outside.safetensors")}) {
    folder.write("model/model.safetensors.index.json", json{{"weight_map", {{"x", shard}}}}.dump());
    EXPECT_THAT(read_error(folder.path() / "model"), HasSubstr("lies outside the folder"));
  }
}

TEST_F(Snapshot, RefusesTensorsThatDoNotFit) {
  const std::vector<std::pair<TestTensors, std::string>> cases{
      {{{"model.norm.weight", {.type = "F8_E4M3"}}}, "has type F8_E4M3"},
      {{{"model.norm.weight", {.type = "Q8_0"}}}, "has type Q8_0"},
      {{{"model.norm.weight", {{1}, {1, 2}}}}, "has 8 bytes, but its shape needs 4"},
      {{{"model.norm.weight", {{-1}, {1}}}}, "no valid shape"},
      {{{"model.norm.weight", {}}, {"norm.weight", {}}}, "appears twice"},
      {{{"model.layers.0.self_attn.q_proj.bias", {}}}, "q_proj.bias is not supported"},
      {{{"model.layers.#.self_attn.q_proj.weight", {}}}, "is not supported"},
      {{{"model.layers.2.self_attn.q_proj.weight", {}}}, "beyond the 2 layers"},
  };
  for (const auto& [tensors, cause] : cases) {
    write(kTiedQwen, tensors);
    expect_refusal(cause);
  }
}

TEST_F(Snapshot, TakesStopsAndSamplingFromTheGenerationConfig) {
  write(R"({"model_type": "llama", "tie_word_embeddings": true, "eos_token_id": 4, "bos_token_id": null})");
  EXPECT_TRUE(read().tokenizer_file.empty());
  const std::filesystem::path tokenizer = folder.write("tokenizer.json", "{}");
  folder.write(
      "generation_config.json",
      "\xEF\xBB\xBF{\"eos_token_id\": [9, 4],\r\n\"temperature\": 1, \"top_k\": 64, \"suppress_tokens\": [7]}");
  const Checkpoint checkpoint = read();
  EXPECT_EQ(checkpoint.tokenizer_file, tokenizer);
  EXPECT_TRUE(checkpoint.metadata.get<bool>(kSplitRotaryPairs));
  EXPECT_THAT(checkpoint.metadata.list<int>(kStopTokens), ElementsAre(4, 9));
  EXPECT_THAT(checkpoint.metadata.list<int>(kSuppressedTokens), ElementsAre(7));
  EXPECT_EQ(checkpoint.metadata.get<float>("general.sampling.temp"), 1);
  EXPECT_EQ(checkpoint.metadata.get<int>("general.sampling.top_k"), 64);
  EXPECT_FALSE(checkpoint.metadata.contains("general.sampling.top_p"));
}

TEST_F(Snapshot, FindsTheChatTemplateInEachOfItsPlaces) {
  write(kTiedQwen);
  const auto found = [&] { return read().metadata.get<std::string>("tokenizer.chat_template", "none"); };
  EXPECT_EQ(found(), "none");
  std::filesystem::create_directory(folder.path() / "tokenizer-compat");
  folder.write("tokenizer-compat/chat_template.jinja", "compatible");
  EXPECT_EQ(found(), "compatible");
  const std::filesystem::path tokenizer = folder.write("tokenizer-compat/tokenizer.json", "{}");
  EXPECT_EQ(read().tokenizer_file, tokenizer);
  folder.write("chat_template.json", R"({"chat_template": "processor"})");
  EXPECT_EQ(found(), "processor");
  folder.write("tokenizer_config.json",
               R"({"chat_template": "inline", "model_max_length": 1000000000000000019884624838656})");
  EXPECT_EQ(found(), "inline");
  folder.write("tokenizer_config.json",
               R"({"chat_template": [{"name": "rag", "template": "a"}, {"name": "default", "template": "named"}]})");
  EXPECT_EQ(found(), "named");
  folder.write("chat_template.jinja", "\xEF\xBB\xBF{{ 1 }}");
  EXPECT_EQ(found(), "{{ 1 }}");
}

TEST_F(Snapshot, TheFilesBesideTheWeightsCannotExhaustMemory) {
  write(kTiedQwen);
  std::filesystem::resize_file(folder.write("chat_template.jinja", ""), 100'000'001);
  expect_refusal("chat_template.jinja: 100000001 bytes exceed the limit");
  std::string members = "null";
  for (int index = 0; index < 100'000; ++index) members += ",null";
  write(fmt::format(R"({{"{}": [{}]}})", std::string(1000, 'k'), members));
  expect_refusal("config.json: its keys, spelt in full, exceed the limit");
}

TEST_F(Snapshot, EveryCutIsRefusedAndDamageLoadsOrGivesOneLine) {
  write(kTiedQwen, {{"model.norm.weight", {{2}, {1, 2}}}, {"model.layers.0.mlp.experts.0.up_proj.weight", {}}});
  std::mt19937 random(1);
  constexpr std::string_view kTelling = "0179-.e\"[]{},:\\\n\xFF";
  for (const char* name : {"model.safetensors", "config.json"}) {
    const std::string whole = file_text(folder.path() / name);
    for (size_t at = 0; at < whole.size(); ++at) {
      folder.write(name, whole.substr(0, at));
      expect_refusal(name);
      for (int round = 0; round < 3; ++round) {
        folder.write(name, std::string(whole).replace(at, 1, 1, kTelling[random() % kTelling.size()]));
        EXPECT_THAT(read_error(folder.path()), testing::AnyOf("", StartsWith(folder.path())));
      }
    }
    folder.write(name, whole);
  }
}

}  // namespace
}  // namespace weir
