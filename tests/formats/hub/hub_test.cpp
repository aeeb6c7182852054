#include "formats/hub/hub.h"

#include <future>

#include "formats/hub/hub_fixture.h"
#include "models/families.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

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
  EXPECT_EQ(read_checkpoint(locate(), families()).tensors.size(), 2);
  EXPECT_EQ(hub.count("/resolve/"), 5);
  EXPECT_TRUE(is_model_cached("org/repo", options));
  fs::remove(locate() / "b.safetensors");
  EXPECT_FALSE(is_model_cached("org/repo", options));
  EXPECT_THAT(error_of("org/repo:Q4_0"), HasSubstr("leave out :Q4_0"));
}

TEST_F(Hub, RefusesAnUnsupportedSnapshotBeforeItsWeights) {
  serve_snapshot();
  hub->files["config.json"] = R"({"model_type": "t5"})";
  EXPECT_THAT(error_of(), HasSubstr("\"t5\" is not supported"));
  EXPECT_EQ(hub.count("/resolve/"), 1);
}

TEST_F(Hub, ListsWhatExistsWhenTheQuantDoesNot) {
  EXPECT_EQ(error_of("org/repo:Q5_0"), "org/repo: no file matches Q5_0; there are m-Q4_K_M.gguf, m-Q8_0.gguf");
}

TEST_F(Hub, ResumesForAsLongAsThereIsProgress) {
  hub->bytes_per_reply = 10;
  hub->refuse = [count = 0](const std::string& head) mutable {
    return head.find("/resolve/") != std::string::npos && ++count % 3 == 0 ? 502 : 200;
  };
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub->bytes_sent, content.size());
  EXPECT_THAT(waits, testing::AllOf(testing::SizeIs(49), testing::Each(1)));
}

TEST_F(Hub, GivesUpWithoutProgressAndResumesInALaterRun) {
  stop_downloads_after(750);
  EXPECT_THAT(error_of(), HasSubstr("stopped at 750 of 1000 bytes (HTTP status 503); run again"));
  EXPECT_THAT(waits, testing::ElementsAre(1, 2, 4, 8, 16));
  EXPECT_FALSE(is_model_cached("org/repo", options));
  hub->refuse = nullptr;
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub->bytes_sent, content.size());
}

TEST_F(Hub, AServerThatAlwaysStartsAgainAndDropsMakesNoProgress) {
  hub->honours_ranges = false;
  hub->bytes_per_reply = 100;
  EXPECT_THAT(error_of(), HasSubstr("stopped at 100 of 1000 bytes"));
}

TEST_F(Hub, WaitsAsLongAsTheHubAsks) {
  const auto refuse_twice = [&](const std::string& headers) {
    waits.clear();
    hub->refusal_headers = headers;
    hub->refuse = [count = 0](const std::string&) mutable { return ++count == 1 || count == 5 ? 429 : 200; };
    fs::remove_all(cache.path() / "models--org--repo");
    return error_of();
  };
  EXPECT_EQ(refuse_twice("Retry-After: 200\r\n"), "");
  EXPECT_THAT(waits, testing::ElementsAre(200, 200));
  EXPECT_EQ(refuse_twice("RateLimit: \"api\";r=0;t=55\r\n"), "");
  EXPECT_THAT(waits, testing::ElementsAre(55, 55));
  EXPECT_THAT(refuse_twice("Retry-After: 86400\r\n"), HasSubstr("HTTP status 429, and it asks for a wait of 86400 s"));
  EXPECT_THAT(waits, testing::IsEmpty());
}

TEST_F(Hub, ANewCommitThatDoesNotArriveLeavesTheCachedCopyInUse) {
  const fs::path old = locate();
  hub->commit = std::string(40, 'b');
  hub->files["m-Q4_K_M.gguf"] = content + "new";
  stop_downloads_after(100);
  EXPECT_EQ(locate(), old);
  EXPECT_THAT(waits, testing::ElementsAre(1, 2));
  hub->refuse = nullptr;
  EXPECT_EQ(file_text(locate()), content + "new");
}

TEST_F(Hub, AnExpiredTokenIsDropped) {
  options.token = "expired";
  hub->refuse = [](const std::string& head) { return head.find("Bearer") != std::string::npos ? 401 : 200; };
  EXPECT_EQ(file_text(locate()), content);
  EXPECT_EQ(hub.count("Bearer"), 1);
  EXPECT_THAT(log.str(), HasSubstr("may have expired"));
  EXPECT_THAT(error_of("org/private"), testing::AllOf(HasSubstr("401"), HasSubstr("has not expired")));
}

TEST_F(Hub, FetchesTheRevisionAndTheFolderThatAUrlNames) {
  const fs::path main = locate("https://huggingface.co/org/repo");
  hub->revision = "refs%2Fpr%2F3";
  hub->commit = std::string(40, 'b');
  hub->files.insert({"sub dir/m-Q4_K_M.gguf", "other"});
  EXPECT_EQ(file_text(locate("hf.co/org/repo/tree/refs/pr/3/sub%20dir")), "other");
  options.offline = true;
  EXPECT_EQ(locate(), main);
  EXPECT_EQ(file_text(locate("hf.co/org/repo/blob/refs%2Fpr%2F3/sub%20dir/m-Q4_K_M.gguf")), "other");
}

TEST_F(Hub, AShortNameTakesTheFirstRepositoryThatExists) {
  serve_snapshot();
  hub->repository = "Qwen/Qwen3.5-27B";
  const fs::path snapshot = locate("qwen3.5:27b");
  EXPECT_EQ(hub.count("ggml-org/Qwen3.5-27B-GGUF"), 1);
  EXPECT_EQ(locate("qwen3.5:27b"), snapshot);
  EXPECT_EQ(hub.count("ggml-org/Qwen3.5-27B-GGUF"), 1);
  hub->status = 503;
  EXPECT_THAT(error_of("qwen3.5:4b"), HasSubstr("ggml-org/Qwen3.5-4B-GGUF: the hub cannot be reached"));
}

TEST_F(Hub, FetchesTheKindThatIsWanted) {
  hub->files.insert({{"mtp-m-Q8_0.gguf", "head"}, {"m-F16-LoRA.gguf", "adapter"}, {"imatrix.dat", "matrix"}});
  EXPECT_EQ(file_text(locate("org/repo", FileKind::draft_head)), "head");
  EXPECT_EQ(file_text(locate("org/repo", FileKind::adapter)), "adapter");
  EXPECT_EQ(file_text(locate("org/repo:imatrix.dat", FileKind::any)), "matrix");
  EXPECT_EQ(file_text(locate("org/repo:Q8_0")), "eight");
  hub->commit = std::string(40, 'b');
  hub->files = {{"adapter_config.json", "{}"}, {"adapter_model.safetensors", "peft"}, {"optimizer.pt", "unwanted"}};
  fs::remove_all(cache.path() / "models--org--repo");
  EXPECT_THAT(error_of(), HasSubstr("holds a LoRA adapter"));
  EXPECT_THAT(list_files(locate("org/repo", FileKind::adapter), 0),
              testing::ElementsAre("adapter_config.json", "adapter_model.safetensors"));
}

TEST_F(Hub, AFolderGivesItsHeadRatherThanItsModel) {
  cache.write("folder/m-Q4_0.gguf", "");
  const fs::path head = cache.write("folder/mtp-m-Q4_0.gguf", "");
  EXPECT_EQ(locate(head.parent_path(), FileKind::draft_head), head);
}

TEST_F(Hub, SkipsWhatItHasWhenTheServerIgnoresTheRange) {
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
      return locate_model("org/repo", {families(), hub.endpoint(), cache.path()}).path;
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
  EXPECT_THAT(waits, testing::IsEmpty());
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
