#include "formats/family_files.h"
#include "formats/hub/hub_fixture.h"

namespace weir {
namespace {

using testing::HasSubstr;

class HubHeaders : public Hub {
 protected:
  void SetUp() override {
    Hub::SetUp();
    options.check_model = [this](const Checkpoint& model) {
      family_of(families(), model);
      tensors_seen = model.tensors.size();
    };
  }

  // Its header takes several requests.
  static GgufBuilder long_header(const std::string& architecture = "llama") {
    return GgufBuilder(architecture).text("general.description", std::string(200'000, 'x')).tensor("a");
  }
  static std::string with_weights(const GgufBuilder& header) { return header.bytes() + std::string(3'000'000, 'w'); }

  void serve(const GgufBuilder& header) {
    content = with_weights(header);
    hub->files = {{"m.gguf", content}};
  }

  size_t tensors_seen = 0;
};

TEST_F(HubHeaders, RefusesBeforeTheWeightsAndLeavesNothing) {
  const std::map<std::string, GgufBuilder> files{{"type id 999", long_header().tensor("b", {32}, 999)},
                                                 {"architecture mamba", long_header("mamba")},
                                                 {"prism.hadamard", long_header().integer("prism.hadamard.version", 1)},
                                                 {"truncated", long_header().tensor("b", {1 << 20, 64})}};
  for (const auto& [cause, header] : files) {
    serve(header);
    hub->bytes_sent = 0;
    EXPECT_THAT(error_of(), testing::AllOf(testing::StartsWith("org/repo:m.gguf: "), HasSubstr(cause)));
    EXPECT_LT(hub->bytes_sent, 500'000);
    EXPECT_TRUE(std::filesystem::is_empty(cache.path()));
  }
}

TEST_F(HubHeaders, ReadsEveryShardsHeaderFirst) {
  const auto shard = [](int index, uint32_t type) {
    GgufBuilder header("llama");
    header.integer("split.no", index).integer("split.count", 2).integer("split.tensors.count", 2);
    return with_weights(header.tensor(std::to_string(index), {32}, type));
  };
  hub->files = {{"m-00001-of-00002.gguf", shard(0, 0)}, {"m-00002-of-00002.gguf", shard(1, 999)}};
  EXPECT_THAT(error_of(), HasSubstr("m-00002-of-00002.gguf: tensor 1 has type id 999"));
  EXPECT_LT(hub->bytes_sent, 500'000);
  hub->files["m-00002-of-00002.gguf"] = shard(1, 0);
  EXPECT_EQ(error_of(), "");
  EXPECT_EQ(tensors_seen, 2);
}

TEST_F(HubHeaders, AModelsChecksOfItsVectorsSeeOnes) {
  serve(long_header().tensor_at("divisors", {32}, 0, 1 << 20));
  std::vector<float> divisors;
  options.check_model = [&](const Checkpoint& model) { divisors = model.tensor("divisors").to_floats(); };
  locate();
  EXPECT_EQ(divisors, std::vector<float>(32, 1));
}

TEST_F(HubHeaders, NoByteIsFetchedTwice) {
  serve(long_header());
  hub->bytes_per_reply = 1'000'000;
  hub->refuse = [count = 0](const std::string& head) mutable {
    return head.find("-\r\n") != std::string::npos && ++count > 1 ? 503 : 200;
  };
  EXPECT_THAT(error_of(), HasSubstr("run again to resume"));
  hub->refuse = nullptr;
  EXPECT_TRUE(file_text(locate()) == content);
  EXPECT_EQ(hub->bytes_sent, content.size());
  hub->requests.clear();
  locate();
  EXPECT_EQ(hub.count("/resolve/"), 0);
}

TEST_F(HubHeaders, NeedsNoRanges) {
  hub->honours_ranges = false;
  serve(long_header("mamba"));
  EXPECT_THAT(error_of(), HasSubstr("architecture mamba"));
  serve(long_header());
  EXPECT_TRUE(file_text(locate()) == content);
}

TEST_F(HubHeaders, ADamagedPartGetsNoFileRefused) {
  serve(long_header());
  for (const std::string& part : {std::string(1'000'000, 'x'), content.substr(0, 1000) + "in a text"}) {
    std::filesystem::remove_all(cache.path() / "models--org--repo");
    cache.write(blob() + ".incomplete", part);
    EXPECT_TRUE(file_text(locate()) == content);
  }
}

TEST_F(HubHeaders, AHeaderThatLiesAboutItsSizeIsNotFollowed) {
  serve(GgufBuilder("llama").raw("general.name", 8, bytes_of(~uint64_t{0})));
  EXPECT_THAT(error_of(), HasSubstr("truncated"));
  EXPECT_EQ(hub.count("/resolve/"), 1);
}

TEST_F(HubHeaders, ACompanionCanBePulledButNotTakenForAnotherKind) {
  hub->files = {{"dflash-m.gguf", long_header("dflash").bytes()}, {"m.gguf", long_header().bytes()}};
  EXPECT_THAT(error_of("org/repo:dflash-m.gguf"), HasSubstr("dflash"));
  EXPECT_THAT(error_of("org/repo", FileKind::draft_head), HasSubstr("holds no multi-token prediction head"));
  EXPECT_THAT(error_of("org/repo", FileKind::adapter), HasSubstr("is no LoRA adapter"));
  EXPECT_EQ(error_of("org/repo:dflash-m.gguf", FileKind::any), "");
}

}  // namespace
}  // namespace weir
