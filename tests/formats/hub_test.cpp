#include "formats/hub.h"

#include <future>

#include "base/captured_log.h"
#include "formats/mock_hub.h"
#include "formats/test_files.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Hub : public testing::Test {
 protected:
  void SetUp() override {
    for (int line = 0; content.size() < 1000; ++line) content += std::to_string(line) + "\n";
    content.resize(1000);
    hub->files = {{"m-Q4_K_M.gguf", content}, {"m-Q8_0.gguf", "eight"}, {"mmproj-Q4_K_M.gguf", "eye"}};
  }

  fs::path locate(const std::string& name = "org/repo") const { return locate_model(name, options); }
  std::string error_of(const std::string& name = "org/repo") const {
    return load_error([&] { locate(name); });
  }
  std::string blob() const { return "models--org--repo/blobs/" + listed_hash("", content); }

  void serve_snapshot(const std::string& shard = "b.safetensors") {
    hub->files = {{"config.json", R"({"model_type": "llama", "tie_word_embeddings": true})"},
                  {"tokenizer.json", "{}"},
                  {"model.safetensors.index.json", R"({"weight_map": {"x": "a.safetensors", "y": ")" + shard + "\"}}"},
                  {"a.safetensors", safetensors_bytes({{"model.norm.weight", {}}})},
                  {"b.safetensors", safetensors_bytes({{"model.embed_tokens.weight", {}}})},
                  {"special_tokens_map.json", "{ }"},
                  {"onnx/model.onnx", "unwanted"}};
  }

  MockHub hub;
  ScratchFolder cache;
  HubOptions options{.endpoint = hub.endpoint(), .cache = cache.path()};
  std::string content;
  CapturedLog log;
};

TEST_F(Hub, DownloadsOnceIntoTheStandardLayout) {
  std::string progress;
  options.progress = [&](const DownloadProgress& now) {
    progress = fmt::format("{} {}/{}", now.file, now.done, now.total);
  };
  EXPECT_FALSE(is_model_cached("org/repo", options));
  const fs::path path = locate();
  EXPECT_EQ(path, cache.path() / "models--org--repo/snapshots" / std::string(40, 'a') / "m-Q4_K_M.gguf");
  EXPECT_EQ(fs::read_symlink(path), "../../blobs/" + listed_hash("", content));
  EXPECT_EQ(file_text(path), content);
  EXPECT_EQ(file_text(cache.path() / "models--org--repo/refs/main"), std::string(40, 'a'));
  EXPECT_EQ(progress, "m-Q4_K_M.gguf 1000/1000");
  EXPECT_EQ(locate("org/repo:q4_k_m"), path);
  EXPECT_EQ(hub.count("/resolve/"), 1);
  EXPECT_TRUE(is_model_cached("org/repo", options));
  EXPECT_FALSE(is_model_cached("org/repo:Q8_0", options));
}

TEST_F(Hub, FetchesEveryShardFromASubFolderOfALongListing) {
  hub->files.insert({{"z 水/m#1-F16-00001-of-00002.gguf", "one"}, {"z 水/m#1-F16-00002-of-00002.gguf", "two"}});
  const fs::path first = locate("org/repo:F16");
  const fs::path second = first.parent_path() / "m#1-F16-00002-of-00002.gguf";
  EXPECT_EQ(file_text(first) + file_text(second), "onetwo");
  fs::remove(second);
  EXPECT_FALSE(is_model_cached("org/repo:F16", options));
}

TEST_F(Hub, FetchesWhatASnapshotNeedsAndNoMore) {
  serve_snapshot();
  EXPECT_EQ(read_checkpoint(locate()).tensors.size(), 2);
  EXPECT_EQ(hub.count("/resolve/"), 5);
  EXPECT_TRUE(is_model_cached("org/repo", options));
  fs::remove(locate() / "b.safetensors");
  EXPECT_FALSE(is_model_cached("org/repo", options));
  EXPECT_THAT(error_of("org/repo:Q4_0"), HasSubstr("leave out :Q4_0"));
}

TEST_F(Hub, RefusesAnUnsupportedSnapshotBeforeItsWeights) {
  serve_snapshot();
  hub->files["config.json"] = R"({"model_type": "bert"})";
  EXPECT_THAT(error_of(), HasSubstr("\"bert\" is not supported"));
  EXPECT_EQ(hub.count("/resolve/"), 1);
}

TEST_F(Hub, ListsWhatExistsWhenTheQuantDoesNot) {
  EXPECT_EQ(error_of("org/repo:Q5_0"), "org/repo: no file matches Q5_0; there are m-Q4_K_M.gguf, m-Q8_0.gguf");
}

TEST_F(Hub, ResumesAfterDroppedConnectionsAndInALaterRun) {
  hub->bytes_per_reply = 150;
  EXPECT_THAT(error_of(), HasSubstr("stopped at 750 of 1000 bytes"));
  EXPECT_FALSE(is_model_cached("org/repo", options));
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub.count("Range: bytes=750-"), 1);
  EXPECT_EQ(hub.count("/resolve/"), 7);
}

TEST_F(Hub, StartsAgainWhenTheServerIgnoresTheRange) {
  cache.write(blob() + ".incomplete", content.substr(0, 100));
  hub->honours_ranges = false;
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub.count("/resolve/"), 1);
}

TEST_F(Hub, ReplacesDamagedPartsAndBlobs) {
  for (const std::string& part : {std::string(100, 'x'), std::string(2000, 'x')}) {
    cache.write(blob(), "short");
    cache.write(blob() + ".incomplete", part);
    EXPECT_EQ(file_text(locate()), content);
  }
  EXPECT_THAT(log.str(), HasSubstr("starting again"));
}

TEST_F(Hub, KeepsNothingThatFailsVerification) {
  hub->edit_download = [](std::string& body) { body[0] ^= 1; };
  EXPECT_THAT(error_of(), HasSubstr("m-Q4_K_M.gguf does not have the hash"));
  serve_snapshot();
  EXPECT_THAT(error_of(), HasSubstr("config.json does not have the hash"));
  EXPECT_TRUE(fs::is_empty(cache.path() / "models--org--repo/blobs"));
  hub->edit_download = [](std::string& body) { body += "more"; };
  EXPECT_THAT(error_of(), HasSubstr("is longer than"));
}

TEST_F(Hub, TheProgressCallbackCanCancel) {
  options.progress = [](const DownloadProgress&) { throw RequestError("cancelled"); };
  EXPECT_THROW(locate(), RequestError);
  options.progress = nullptr;
  EXPECT_EQ(file_text(locate()), content);
}

TEST_F(Hub, SimultaneousDownloadsShareOneTransfer) {
  std::future<fs::path> second;
  options.progress = [&](const DownloadProgress&) {
    if (second.valid()) return;
    second = std::async(std::launch::async, [this] {
      return locate_model("org/repo", {hub.endpoint(), cache.path()});
    });
    while (hub.count("cursor=1") < 2) std::this_thread::yield();
  };
  hub->bytes_per_reply = 250;
  const fs::path path = locate();
  EXPECT_EQ(second.get(), path);
  EXPECT_EQ(file_text(path), content);
  EXPECT_EQ(hub.count("/resolve/"), 4);
}

TEST_F(Hub, TheTokenStaysWithTheEndpoint) {
  MockHub other;
  other->files = hub->files;
  hub->redirect = other.endpoint();
  options.token = "secret";
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub.count("Authorization: Bearer secret\r\n"), hub.count("GET"));
  EXPECT_EQ(other.count("GET"), 1);
  EXPECT_EQ(other.count("secret"), 0);
}

TEST_F(Hub, ARedirectCannotReadLocalFiles) {
  hub->redirect = "file://" + cache.path().string();
  cache.write("org/repo/resolve/" + std::string(40, 'a') + "/m-Q4_K_M.gguf", content);
  EXPECT_THROW(locate(), NotServedError);
}

TEST_F(Hub, NoListedNameOrHashLeavesTheCache) {
  serve_snapshot("../../b.safetensors");
  EXPECT_THAT(error_of(), HasSubstr("outside the folder"));
  hub->files = {{"../../../m.gguf", content}};
  EXPECT_THAT(error_of(), HasSubstr("outside the repository"));
  hub->edit_listing = [](std::string& body) { body = R"([{"type":"file","path":"m.gguf","size":1,"oid":"../../x"}])"; };
  EXPECT_THAT(error_of(), HasSubstr("no valid hash"));
  hub->edit_listing = [](std::string& body) { body = "<html>"; };
  EXPECT_THAT(error_of(), HasSubstr("is not the JSON"));
  hub->commit = "../..";
  EXPECT_THAT(error_of(), HasSubstr("no valid commit"));
}

TEST_F(Hub, RefusesOverlongNamesAndImpossibleSizes) {
  hub->files = {{std::string(2000, 'm') + ".gguf", content}};
  EXPECT_THAT(error_of(), HasSubstr("a name of 2005 bytes"));
  hub->edit_listing = [](std::string& body) { body = R"([{"type":"file","path":"m.gguf","size":-1}])"; };
  EXPECT_THAT(error_of(), HasSubstr("no valid size for m.gguf"));
}

TEST_F(Hub, SaysWhenTheHubDoesNotServeAModel) {
  EXPECT_THROW(locate("org/other"), NotServedError);
  hub->edit_listing = [](std::string& body) {
    body = R"([{"type":"file","path":"m.gguf","lfs":{"size":1,"oid":"****"}}])";
  };
  EXPECT_THAT(error_of(), HasSubstr("gated"));
  for (const int status : {401, 403, 404, 503}) {
    hub->status = status;
    EXPECT_THROW(locate(), NotServedError);
    EXPECT_THAT(error_of(), HasSubstr(fmt::format("HTTP status {}", status)));
  }
}

TEST_F(Hub, UsesTheCacheOfflineOrWhenTheHubFails) {
  const fs::path path = locate();
  hub->status = 503;
  EXPECT_EQ(locate(), path);
  EXPECT_THAT(log.str(), HasSubstr("cannot be reached (HTTP status 503); using the cached copy"));
  hub->requests.clear();
  options.offline = true;
  EXPECT_EQ(locate(), path);
  EXPECT_THAT(error_of("org/repo:Q8_0"), HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_EQ(hub.count("GET"), 0);
}

TEST_F(Hub, ANewCommitKeepsTheQuantsThatDidNotChange) {
  locate();
  hub->commit = std::string(40, 'b');
  locate("org/repo:Q8_0");
  options.offline = true;
  EXPECT_EQ(locate().parent_path().filename(), std::string(40, 'b'));
  EXPECT_EQ(file_text(locate()), content);
}

TEST_F(Hub, AMistypedPathNeverReachesTheHub) {
  const fs::path usual_folder = fs::current_path();
  cache.write("org/present", "");
  fs::current_path(cache.path());
  EXPECT_EQ(locate("org/present"), "org/present");
  for (const char* name :
       {"org/repo", "models/m.gguf", "./repo", "../repo", "~/repo", "/org/repo", "a/b/c", "repo", ""})
    EXPECT_THAT(error_of(name), HasSubstr("no such file")) << name;
  fs::current_path(usual_folder);
  EXPECT_EQ(hub.count("GET"), 0);
}

TEST_F(Hub, AnUnwritableCacheIsNamed) {
  options.cache = cache.write("file", "");
  EXPECT_THAT(error_of(), testing::AllOf(HasSubstr(options.cache), HasSubstr("Not a directory")));
}

}  // namespace
}  // namespace weir
