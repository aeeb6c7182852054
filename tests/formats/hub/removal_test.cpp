#include "formats/hub/hub_fixture.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class HubRemoval : public Hub {
 protected:
  uint64_t remove(const std::string& name) const { return remove_cached_model(name, options); }
  std::string refusal_of(const std::string& name) const {
    return load_error([&] { remove(name); });
  }

  std::vector<std::string> listed() const {
    std::vector<std::string> names;
    for (const CachedModel& model : list_cached_models(options))
      names.push_back(model.name + (model.is_whole ? "" : "?"));
    return names;
  }

  const fs::path repository = cache.path() / "models--org--repo";
};

TEST_F(HubRemoval, TakesOneQuantAndWithTheLastTheFolder) {
  locate();
  locate("org/repo:Q8_0");
  EXPECT_THAT(refusal_of("org/repo"), HasSubstr("out of m-Q4_K_M.gguf, m-Q8_0.gguf"));
  EXPECT_THAT(refusal_of("org/repo:Q5_0"), HasSubstr("no file matches"));
  EXPECT_EQ(remove("org/repo:Q4_K_M"), 1000);
  EXPECT_THAT(listed(), ElementsAre("org/repo:Q8_0"));
  EXPECT_EQ(remove("hf.co/org/repo"), 5);
  EXPECT_FALSE(fs::exists(repository));
  EXPECT_THAT(refusal_of("org/repo"), HasSubstr("is none of the downloads"));
}

TEST_F(HubRemoval, SparesABlobThatAnotherNameUses) {
  hub->files["m-Q8_0.gguf"] = content;
  locate();
  const fs::path other = locate("org/repo:Q8_0");
  EXPECT_EQ(remove("org/repo:Q4_K_M"), 0);
  EXPECT_EQ(file_text(other), content);
}

TEST_F(HubRemoval, TakesOlderCommitsButNoOtherBranch) {
  locate();
  hub->commit = std::string(40, 'b');
  hub->files["m-Q4_K_M.gguf"] = "newer";
  locate();
  hub->commit = std::string(40, 'c');
  hub->revision = "v2";
  hub->files["m-Q4_K_M.gguf"] = "a branch's";
  locate("hf.co/org/repo/tree/v2");
  EXPECT_EQ(remove("org/repo:Q4_K_M"), 1005);
  ASSERT_THAT(listed(), ElementsAre("hf.co/org/repo/blob/v2/m-Q4_K_M.gguf"));
  EXPECT_EQ(remove(listed().front()), 10);
}

TEST_F(HubRemoval, TakesAnUnfinishedDownloadByItsName) {
  locate("org/repo:Q8_0");
  stop_downloads_after(300);
  error_of("org/repo:Q4_K_M");
  EXPECT_THAT(listed(), ElementsAre("org/repo:Q8_0", "org/repo:m-Q4_K_M.gguf?"));
  EXPECT_EQ(remove("org/repo:Q4_K_M"), 300);
  EXPECT_THAT(listed(), ElementsAre("org/repo:Q8_0"));
  cache.write(blob() + ".incomplete", "nameless");
  EXPECT_EQ(remove("org/repo"), 5 + 8);
}

TEST_F(HubRemoval, LeavesARunningDownloadAlone) {
  std::string refusal;
  options.progress = [&](const DownloadProgress&) { refusal = refusal_of("org/repo"); };
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_THAT(refusal, HasSubstr("is running"));
}

TEST_F(HubRemoval, TakesASnapshotButNothingOfOtherPrograms) {
  serve_snapshot();
  const fs::path folder = locate();
  cache.write((folder / "onnx/model.onnx").string(), "theirs");
  remove("org/repo");
  EXPECT_THAT(list_files(folder, 2), ElementsAre("onnx/model.onnx"));
  cache.write((folder / "config.json").string(), R"({"model_type": "t5"})");
  cache.write((folder / "model.safetensors").string(), "theirs");
  EXPECT_THAT(refusal_of("org/repo"), HasSubstr("is none of the downloads"));
}

TEST_F(HubRemoval, TellsItsOwnFilesFromThoseOfOtherPrograms) {
  serve_snapshot();
  const fs::path folder = locate();
  ASSERT_TRUE(list_cached_models(options).at(0).is_own);
  const auto disown = [&](const char* file) {
    return fs::remove(repository / "weir-1" / fs::read_symlink(folder / file).filename());
  };
  ASSERT_TRUE(disown("tokenizer.json"));
  EXPECT_TRUE(list_cached_models(options).at(0).is_own);
  ASSERT_TRUE(disown("b.safetensors"));
  locate();
  EXPECT_FALSE(list_cached_models(options).at(0).is_own);
  remove_cached_model("org/repo", options, Removable::own);
  EXPECT_THAT(list_files(folder, 0), ElementsAre("b.safetensors", "tokenizer.json"));
  EXPECT_EQ(list_files(repository / "blobs", 0).size(), 2);
  EXPECT_TRUE(fs::is_empty(repository / "weir-1"));
}

TEST_F(HubRemoval, CanLeaveWhatAnotherProgramHasBegun) {
  locate();
  const fs::path begun = cache.write((repository / "blobs/theirs.incomplete").string(), "half");
  EXPECT_EQ(remove_cached_model("org/repo", options, Removable::own), 1000);
  EXPECT_EQ(file_text(begun), "half");
}

TEST_F(HubRemoval, NeverReachesOutsideTheCache) {
  const ScratchFolder outside;
  const fs::path precious = outside.write("m-F16.gguf", "mine");
  EXPECT_THAT(refusal_of(precious), HasSubstr("is none of the downloads"));
  fs::create_symlink(precious, locate().parent_path() / "m-F16.gguf");
  EXPECT_EQ(remove("org/repo:F16"), 0);
  fs::rename(repository / "blobs", outside.path() / "blobs");
  fs::create_symlink(outside.path() / "blobs", repository / "blobs");
  EXPECT_THAT(refusal_of("org/repo"), HasSubstr("outside the cache"));
  EXPECT_EQ(list_files(outside.path(), 1).size(), 2);
  EXPECT_TRUE(is_model_cached("org/repo", options));
}

}  // namespace
}  // namespace weir
