// The cache under real models. What a reply is compared with always comes from a cold, solitary run.
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <random>

#include "base/captured_log.h"
#include "compute/cpu/cpu_backend.h"
#include "engine/drafting/head_drafter.h"
#include "engine/drafting/informed_drafter.h"
#include "engine/recording.h"
#include "engine/scheduling/scheduler.h"
#include "models/golden.h"

namespace weir {
namespace {

using Tokens = std::vector<Token>;

Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Caching : public testing::TestWithParam<const char*> {
 protected:
  static constexpr int kContext = 600;
  static constexpr size_t kAmple = size_t{1} << 30;

  void SetUp() override { start(kAmple); }

  void TearDown() override {
    warm.reset();
    remove_all(folder);
  }

  void start(size_t bytes, const std::optional<DiskOptions>& disk = {},
             Workload workload = {.context = kContext, .sequences = 4, .chunk = 128}) {
    warm.reset();
    warm.emplace(*backend, *model,
                 SchedulerOptions{.workload = workload,
                                  .request_context = workload.context,
                                  .queue = 100,
                                  .cache = {.memory_bytes = bytes, .disk = disk},
                                  .spare_bytes = spare ? bytes : 0,
                                  .disk_bytes_per_step = disk_bytes_per_step,
                                  .log_misses = true,
                                  .speculation = speculation});
  }

  DiskOptions on_disk(size_t bytes = kAmple) const { return {.folder = folder, .limit_bytes = bytes}; }
  size_t state_bytes(int length) const { return model->state_spec().sequence_bytes(length); }
  int below(int bound) { return static_cast<int>(random() % bound); }

  Tokens words(int count) {
    Tokens tokens(count);
    for (Token& token : tokens) token = below(model->facts().vocabulary);
    return tokens;
  }

  // Its scores hold every logit.
  Request request_for(Tokens prompt, std::vector<int> boundaries = {}, int max_tokens = 3) const {
    return {.prompt = {std::move(prompt)},
            .max_tokens = max_tokens,
            .sampling = {.seed = 1},
            .logprobs = model->facts().vocabulary,
            .boundaries = std::move(boundaries)};
  }

  static std::shared_ptr<MediaContent> encoded(std::vector<float> values) {
    return std::make_shared<MediaContent>(MediaContent{.values = std::move(values)});
  }

  // Rows 30 to 69 of 90 are a span, with random values.
  Request request_with_media(uint64_t digest, bool sees_itself) {
    std::mt19937 seeded(digest);
    std::vector<float> values(size_t{40} * model->facts().width);
    for (float& value : values) value = std::normal_distribution<float>()(seeded);
    Request request = request_for(Tokens(90, 5), {50, 75});
    request.prompt.spans = {{30, 40, {digest}, sees_itself, 0, encoded(std::move(values))}};
    return request;
  }

  Transcript ask(const Request& request) {
    Transcript heard = complete(*warm, request);
    EXPECT_TRUE(heard == complete(cold, request));
    return heard;
  }

  int cached(const Request& request) { return ask(request).outcome.cached_tokens; }

  std::map<std::filesystem::path, std::filesystem::file_time_type> files(std::string_view extension) const {
    std::map<std::filesystem::path, std::filesystem::file_time_type> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      if (entry.path().string().ends_with(extension)) found[entry.path()] = entry.last_write_time();
    return found;
  }

  std::mt19937 random{1};
  bool spare = true;
  size_t disk_bytes_per_step = kAmple;
  SpeculationOptions speculation;
  std::filesystem::path folder = testing::TempDir() + "weir-cache-" + std::to_string(getpid());
  CapturedLog log;

  std::unique_ptr<Backend> cold_backend = make_cpu_backend(1);
  std::unique_ptr<Model> cold_model = load_model(golden(GetParam()).checkpoint, *cold_backend);
  Scheduler cold{
      *cold_backend, *cold_model, {.workload = {.context = kContext, .chunk = kContext}, .request_context = kContext}};
  std::unique_ptr<Backend> backend = make_cpu_backend(1);
  const std::optional<Checkpoint>& head = golden(GetParam()).head;
  std::unique_ptr<Model> model =
      load_model(golden(GetParam()).checkpoint, *backend, {.draft_head = head ? &*head : nullptr});
  std::optional<Scheduler> warm;
};

TEST_P(Caching, MediaIsKnownByItsDigestInMemoryAndOnDisk) {
  start(kAmple, on_disk());
  const Transcript first = ask(request_with_media(1, false));
  const Transcript other = ask(request_with_media(2, false));
  EXPECT_LE(other.outcome.cached_tokens, 30);
  EXPECT_NE(other.scores, first.scores);
  EXPECT_LE(cached(request_for(Tokens(90, 5))), 30);
  start(kAmple, on_disk());
  EXPECT_GE(cached(request_with_media(1, false)), 75);
  EXPECT_LE(cached(request_with_media(3, false)), 30);
}

TEST_P(Caching, NoStepAndNoSnapshotCutsASpanThatSeesItself) {
  for (const int chunk : {40, 47, 64}) {
    start(kAmple, {}, {.context = kContext, .sequences = 4, .chunk = chunk});
    Request request = request_with_media(1, true);
    Recording beside = record(*warm, request_for(words(45), {}, 4));
    ask(request);
    request.prompt.tokens.resize(70);
    EXPECT_LE(cached(request), 30);
    EXPECT_EQ(beside.transcript.get().outcome.reason, FinishReason::length);
  }
  start(kAmple, {}, {.context = kContext, .chunk = 39});
  EXPECT_THROW(warm->validate(request_with_media(1, true)), RequestError);
}

TEST_P(Caching, AReplayStopsAtMediaThatIsNotEncoded) {
  Prompt unknown = request_with_media(1, false).prompt;
  unknown.spans.front().first = 40;
  unknown.spans.front().content = std::make_shared<MediaContent>();
  warm->replay({.prompt = unknown});
  warm->wait_until_idle();
  EXPECT_EQ(cached(request_for(Tokens(90, 5))), 40);
}

TEST_P(Caching, ASpanOfEmbeddingsStandsForTheirTokens) {
  const Checkpoint& checkpoint = golden(GetParam()).checkpoint;
  Request text = request_for(words(20), {}, 1);
  text.prompt.tokens[19] = 0;  // whose per-layer embedding Gemma gives to media
  const int width = model->facts().width;
  std::vector<float> values = checkpoint.tensor("token_embd.weight").slice_rows(text.prompt.tokens[19], 1).to_floats();
  for (float& value : values) value *= checkpoint.architecture() == "gemma4" ? std::sqrt(static_cast<float>(width)) : 1;
  Request media = text;
  media.prompt.spans = {{.first = 19, .count = 1, .content = encoded(std::move(values))}};
  // Qwen4 hashes the placeholder.
  if (checkpoint.architecture() != "qwen4exp") media.prompt.tokens[19] = 1;
  const TokenScore expected = ask(text).scores.at(0);
  const TokenScore found = ask(media).scores.at(0);
  EXPECT_EQ(found.top[0].token, expected.top[0].token);
  EXPECT_NEAR(found.top[0].logprob, expected.top[0].logprob, 1e-4);
}

TEST_P(Caching, AToolResultCostsOnlyItself) {
  const Tokens prompt = words(120);
  const Tokens call = ask(request_for(prompt, {}, 20)).tokens;
  EXPECT_EQ(cached(request_for(joined(joined(prompt, call), words(50)))), 139);
}

TEST_P(Caching, StrippedThoughtsRewindAndAReplayHidesTheCost) {
  const Tokens history = words(80);
  const Tokens prompt = joined(history, words(4));
  const Tokens thought = ask(request_for(prompt, {80}, 50)).tokens;
  EXPECT_EQ(cached(request_for(joined(history, words(30)))), 80);
  EXPECT_THAT(log.str(),
              testing::HasSubstr("110 tokens resume at 80: it differs from every cached prompt at token 80"));

  const Tokens stripped = joined(history, words(45));
  warm->replay({.prompt = {stripped}, .supersedes = {joined(prompt, thought)}});
  warm->wait_until_idle();
  EXPECT_EQ(cached(request_for(joined(stripped, words(10)))), 125);
}

TEST_P(Caching, ARewrittenCallCostsThatMessageOnward) {
  const Tokens prompt = words(70);
  Tokens call = ask(request_for(prompt, {66}, 50)).tokens;
  call[10] ^= 1;
  EXPECT_GE(cached(request_for(joined(prompt, call))), 69);
}

TEST_P(Caching, ANewQuestionOrAnEditResumesAtItsMessage) {
  const Tokens system = words(50);
  const Tokens history = joined(system, words(50));
  ask(request_for(joined(history, words(60)), {50, 100}));
  EXPECT_EQ(cached(request_for(joined(system, words(9)))), 50);
  EXPECT_EQ(cached(request_for(joined(history, words(9)))), 100);
}

TEST_P(Caching, ThePlaceWherePromptsBranchedGetsASnapshot) {
  const Tokens shared = words(50);
  ask(request_for(joined(shared, words(90))));
  EXPECT_EQ(cached(request_for(joined(shared, words(90)))), 0);
  EXPECT_THAT(log.str(), testing::HasSubstr("at token 50, where no snapshot lies"));
  EXPECT_EQ(cached(request_for(joined(shared, words(9)))), 50);
}

TEST_P(Caching, TitleRequestsLeaveTheMainConversationCached) {
  start(state_bytes(300) + 2 * state_bytes(20));
  const Tokens prompt = words(300);
  const Tokens reply = complete(*warm, request_for(prompt)).tokens;
  for (int title = 0; title < 8; ++title) complete(*warm, request_for(words(20)));
  EXPECT_GE(complete(*warm, request_for(joined(joined(prompt, reply), words(5)))).outcome.cached_tokens, 299);
}

TEST_P(Caching, EvictionKeepsTheSystemPromptAndSaysWhatItCost) {
  start(state_bytes(64) + 2 * state_bytes(128));
  const Tokens system = words(64);
  const Request first = request_for(joined(system, words(60)), {64});
  complete(*warm, first);
  for (int other = 0; other < 8; ++other)
    EXPECT_EQ(complete(*warm, request_for(joined(system, words(60)), {64})).outcome.cached_tokens, 64);
  EXPECT_EQ(cached(first), 64);
  EXPECT_THAT(log.str(), testing::HasSubstr("its snapshot at token 123 was evicted"));
}

TEST_P(Caching, ScoringTakesEveryRowOfACachedPrompt) {
  Request request = request_for(words(60));
  ask(request);
  request.prompt_logprobs = 2;
  EXPECT_EQ(ask(request).prompt_scores.size(), 59);
}

TEST_P(Caching, AScopeLearnsNothingOfAnother) {
  const CacheScope scopes[]{{}, {.key = {1, 1}}, {.salt = {1, 1}}, {.key = {1, 1}, .salt = {1, 1}}};
  Request request = request_for(words(40));
  for (const int expected : {0, 39}) {
    start(kAmple, on_disk());
    for (const CacheScope& scope : scopes) {
      request.scope = scope;
      EXPECT_EQ(cached(request), expected);
    }
  }
  EXPECT_THAT(log.str(), testing::Not(testing::HasSubstr("cached prompt at token")));
}

TEST_P(Caching, AShorterPromptOfAnotherScopeAdoptsNoSnapshot) {
  const Request longer = request_for(words(60));
  ask(longer);
  Request shorter = request_for({longer.prompt.tokens.begin(), longer.prompt.tokens.begin() + 20});
  shorter.scope.key.low = 1;
  ask(shorter);
  EXPECT_EQ(cached(longer), 59);
}

TEST_P(Caching, ARequestFollowsOnlyItsOwnScope) {
  for (const bool same_scope : {true, false}) {
    start(kAmple, {}, {.context = kContext, .sequences = 2, .chunk = 16});
    const Request leader = request_for(words(100), {}, 1);
    Request follower = request_for({leader.prompt.tokens.begin(), leader.prompt.tokens.begin() + 60}, {}, 1);
    follower.scope.key.low = same_scope ? 0 : 1;
    Recording first;
    Recording second;
    std::string order;
    // From the engine's thread, so that both are admitted together.
    record(*warm, request_for(words(1), {}, 1), [&](auto&) {
      first = record(*warm, leader, [&](auto&) { return !(order += "leader ").empty(); });
      second = record(*warm, follower, [&](auto&) { return !(order += "follower ").empty(); });
      return true;
    }).transcript.wait();
    first.transcript.wait();
    EXPECT_EQ(second.transcript.get().outcome.cached_tokens, same_scope ? 59 : 0);
    // Waiting in vain for the other would tell of its prompt too.
    EXPECT_EQ(order, "follower leader ");
  }
}

TEST_P(Caching, AReplayStaysInItsScope) {
  const Tokens history = words(45);
  const CacheScope scope{.salt = {1, 1}};
  warm->replay({.prompt = {history}, .scope = scope});
  warm->wait_until_idle();
  Request request = request_for(joined(history, words(5)));
  EXPECT_EQ(cached(request), 0);
  request.scope = scope;
  EXPECT_EQ(cached(request), 45);
}

TEST_P(Caching, ARestartResumesAndATurnWritesOnlyWhatItAdded) {
  start(kAmple, on_disk());
  const Tokens prompt = words(100);
  const Tokens reply = ask(request_for(prompt)).tokens;
  start(kAmple, on_disk());
  const auto before = files(".part");
  EXPECT_EQ(cached(request_for(joined(joined(prompt, reply), words(50)))), 102);
  warm.reset();
  EXPECT_GT(files(".part").size(), before.size());
  for (const auto& [path, time] : before) {
    EXPECT_TRUE(last_write_time(path) == time) << path;
    EXPECT_EQ(status(path).permissions(), std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  }
  EXPECT_EQ(status(folder).permissions(), std::filesystem::perms::owner_all);

  DiskOptions other = on_disk();
  other.identity.outline.low = 1;
  start(kAmple, other);
  EXPECT_EQ(cached(request_for(prompt)), 0);
  EXPECT_THAT(log.str(), testing::HasSubstr("skipped 4 snapshots from other weights, settings or kernels"));
}

TEST_P(Caching, OthersTakeStepsWhileALargeSnapshotIsRead) {
  disk_bytes_per_step = 1;
  const Request large = request_for(words(200), {}, 1);
  const Request small = request_for(words(3), {}, 2);
  start(kAmple, on_disk());
  const Transcript expected = ask(large);
  start(kAmple, on_disk());
  std::string order;
  std::vector<Recording> recordings;
  record(*warm, request_for(words(1), {}, 1), [&](auto&) {
    for (int copy = 0; copy < 2; ++copy)
      recordings.push_back(record(*warm, large, [&](auto&) { return !(order += "large ").empty(); }));
    record(*warm, small, [&](auto&) { return !(order += "small ").empty(); });
    return true;
  });
  warm->wait_until_idle();
  EXPECT_EQ(order, "small small large large ");
  for (Recording& recording : recordings) {
    const Transcript heard = recording.transcript.get();
    EXPECT_TRUE(heard == expected);
    EXPECT_EQ(heard.outcome.cached_tokens, 199);
  }

  warm.reset();
  for (const auto& [path, time] : files(".part")) resize_file(path, 100);
  start(kAmple, on_disk());
  EXPECT_EQ(cached(large), 0);
}

TEST_P(Caching, DamagedFilesAreSkippedAndWrittenAnew) {
  const Request request = request_for(words(40));
  const Transcript expected = complete(cold, request);
  const auto restart_and_ask = [&] {
    start(kAmple, on_disk());
    const Transcript heard = complete(*warm, request);
    EXPECT_TRUE(heard == expected);
    warm.reset();
    return heard.outcome.cached_tokens;
  };
  using Path = std::filesystem::path;
  const std::function<void(const Path&)> damages[]{
      [](const Path& path) { resize_file(path, file_size(path) / 2); }, [](const Path& path) { resize_file(path, 0); },
      [](const Path& path) { rename(path, Path(path).replace_extension(".unfinished")); },
      [](const Path& path) { std::fstream(path, std::ios::in | std::ios::out).seekp(8) << '\3'; },
      [](const Path& path) { std::fstream(path, std::ios::in | std::ios::out).seekp(40) << "damage"; }};
  restart_and_ask();
  std::ofstream(folder / "notes.part") << "not weir's";
  for (const char* const extension : {".part", ".snapshot"}) {
    for (const auto& damage : damages) {
      for (const auto& entry : files(extension))
        if (entry.first.stem() != "notes") damage(entry.first);
      EXPECT_EQ(restart_and_ask(), 0);
      EXPECT_EQ(restart_and_ask(), 39);
    }
  }
  EXPECT_THAT(log.str(), testing::HasSubstr("its checksum is wrong"));
  EXPECT_TRUE(files(".unfinished").empty());
  EXPECT_TRUE(exists(folder / "notes.part"));
}

TEST_P(Caching, TheFolderKeepsWithinItsCap) {
  const size_t cap = 3 * state_bytes(64);
  start(kAmple, on_disk(cap));
  Tokens last;
  for (int index = 0; index < 6; ++index) {
    last = words(50);
    complete(*warm, request_for(last, {}, 1));
  }
  warm.reset();
  size_t bytes = 0;
  for (const auto& entry : files("")) bytes += file_size(entry.first);
  EXPECT_LE(bytes, cap);
  start(kAmple, on_disk(cap));
  EXPECT_EQ(cached(request_for(joined(last, words(5)))), 50);
}

TEST_P(Caching, AFullDiskCostsOnlyCache) {
  start(kAmple, on_disk());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{1000, usual.rlim_max};
  const Request request = request_for(words(40));
  setrlimit(RLIMIT_FSIZE, &tight);
  const Transcript heard = complete(*warm, request);
  warm.reset();
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(heard == complete(cold, request));
  EXPECT_TRUE(files("").empty());
  EXPECT_THAT(log.str(), testing::HasSubstr("could not save a snapshot"));
}

TEST_P(Caching, ASecondWriterOnlyReads) {
  const StateFiles first(folder);
  start(kAmple, on_disk());
  ask(request_for(words(40)));
  warm.reset();
  EXPECT_TRUE(files("").empty());
  EXPECT_THAT(log.str(), testing::HasSubstr("only reads"));
}

TEST_P(Caching, ASuccessorTakesOverTheFolder) {
  const Request early = request_for(words(40));
  const Request handed_over = request_for(words(40));
  start(kAmple, on_disk());
  ask(handed_over);
  warm.reset();
  const std::filesystem::path aside = folder.string() + "-aside";
  rename(folder, aside);

  std::optional<StateFiles> predecessor(folder);
  start(kAmple, on_disk());
  ask(early);
  copy(aside, folder);  // as it saves when it stops
  remove_all(aside);
  predecessor.reset();
  EXPECT_EQ(cached(handed_over), 39);
  start(kAmple, on_disk());
  EXPECT_EQ(cached(early), 39);
}

TEST_P(Caching, WeightsAreHashedOnceAndHoldUpOnlyWhatMayBeSaved) {
  std::promise<void> answered;
  const std::shared_future<void> gate = answered.get_future();
  std::atomic<int> hashes = 0;
  DiskOptions options = on_disk();
  const auto restart = [&](uint64_t stamp, uint64_t weights) {
    options.identity = {.stamp = {0, stamp}, .hash_weights = [&, weights](const std::stop_token&) {
                          gate.wait();
                          ++hashes;
                          return Digest{0, weights};
                        }};
    start(kAmple, options);
  };
  const Request request = request_for(words(40));
  restart(1, 1);
  EXPECT_EQ(cached(request), 0);
  answered.set_value();
  // The same files, a copy of them twice, a fine-tune, and twice files whose stamp promises nothing.
  for (const auto& [stamp, weights, tokens, hashed] :
       {std::array{1, 1, 39, 1}, {2, 1, 39, 2}, {2, 1, 39, 2}, {3, 2, 0, 3}, {0, 3, 0, 4}, {0, 4, 0, 5}}) {
    restart(stamp, weights);
    EXPECT_EQ(cached(request), tokens) << stamp;
    EXPECT_EQ(hashes, hashed) << stamp;
  }
  warm.reset();
}

TEST_P(Caching, NothingComputedFromChangedWeightsIsDeliveredOrKept) {
  std::atomic<bool> changed = true;
  Scheduler scheduler(*cold_backend, *cold_model,
                      {.workload = {.context = kContext, .chunk = 16},
                       .request_context = kContext,
                       .cache = {.memory_bytes = kAmple},
                       .spare_bytes = kAmple,
                       .check_weights = [&] {
                         if (changed) throw UnavailableError("changed");
                       }});
  // The first step of one has logits, and that of the other only a snapshot.
  for (const Request& request : {request_for(words(12)), request_for(words(40), {10})}) {
    changed = true;
    const Transcript heard = complete(scheduler, request);
    EXPECT_EQ(heard.outcome.reason, FinishReason::error);
    EXPECT_TRUE(heard.tokens.empty());
    scheduler.replay({.prompt = {request.prompt.tokens}});
    scheduler.wait_until_idle();
    changed = false;
    EXPECT_EQ(complete(scheduler, request).outcome.cached_tokens, 0);
  }
}

// With drafts, some of them wrong.
class Interleaving : public Caching {
 protected:
  struct Chat {
    Tokens tokens;
    std::vector<int> boundaries;
  };
  struct Pending {
    Request request;
    Transcript expected;
    Recording recording;
    size_t chat;
  };

  void restart() {
    spare = below(3) > 0;
    speculation = {{&drafter}, below(6)};
    start(state_bytes(200) * (1 + below(4)), on_disk(state_bytes(200) * 8),
          {.context = 280 + below(300), .sequences = 1 + below(4), .chunk = 5 + below(90)});
  }

  // It gains a message, perhaps after it was edited or branched from another.
  Request next_request(Chat& chat) {
    if (below(5) == 0) chat = chats[below(4)];
    if (chat.tokens.size() > 180 || below(5) == 0) {
      const int length = std::min(180, below(1 + static_cast<int>(chat.tokens.size())));
      chat.tokens.resize(length);
      std::erase_if(chat.boundaries, [&](int boundary) { return boundary > length; });
    }
    chat.boundaries.push_back(static_cast<int>(chat.tokens.size()));
    chat.tokens = joined(chat.tokens, words(chat.tokens.empty() ? 90 : below(40)));
    chat.boundaries.push_back(static_cast<int>(chat.tokens.size()));
    Request request = request_for(joined(chat.tokens, words(below(3))), chat.boundaries, 1 + below(12));
    if (below(12) == 0) request.prompt_logprobs = 1;
    return request;
  }

  void check(Pending& pending) {
    const Transcript heard = pending.recording.transcript.get();
    Transcript& expected = pending.expected;
    if (heard.outcome.reason == FinishReason::cancelled) {
      expected.scores.resize(heard.scores.size());
      EXPECT_TRUE(heard.scores == expected.scores);
    } else {
      EXPECT_TRUE(heard == expected);
    }
    reused += heard.outcome.cached_tokens;
    prompted += heard.outcome.prompt_tokens;
    accepted += heard.outcome.accepted_tokens;
    rejected += heard.outcome.drafted_tokens - heard.outcome.accepted_tokens;

    Chat& chat = chats[pending.chat];
    const Tokens said = joined(pending.request.prompt.tokens, expected.tokens);
    if (below(2) == 0) {
      chat = {said, pending.request.boundaries};
    } else if (chat.tokens.size() < 200) {
      chat.tokens = joined(chat.tokens, words(1 + below(40)));
      warm->replay({.prompt = {chat.tokens}, .supersedes = {said}});
    }
  }

  std::vector<Chat> chats = std::vector<Chat>(4);
  int reused = 0;
  int prompted = 0;
  int accepted = 0;
  int rejected = 0;
  std::unique_ptr<Drafter> head_drafter =
      head ? std::make_unique<HeadDrafter>(*backend, *model->draft_head(), Shortlist(model->facts().vocabulary, {}))
           : nullptr;
  InformedDrafter drafter{model->facts().vocabulary, 0.6, head_drafter.get()};
};

TEST_P(Interleaving, EveryLogitEqualsAColdSolitaryRun) {
  // --gtest_shuffle --gtest_repeat=N tries other seeds.
  if (GTEST_FLAG_GET(shuffle)) random.seed(testing::UnitTest::GetInstance()->random_seed());
  restart();
  for (int round = 0; round < 16; ++round) {
    std::vector<Pending> pending(1 + below(4));
    for (Pending& one : pending) {
      one.chat = below(4);
      one.request = next_request(chats[one.chat]);
      one.expected = complete(cold, one.request);
      drafter.learn(one.request.prompt.tokens, one.expected.tokens);
    }
    for (Pending& one : pending)
      one.recording = record(*warm, one.request, [left = 1 + below(30)](auto&) mutable { return --left > 0; });
    // Both strike while the others run.
    if (below(3) == 0) {
      pending.front().recording.transcript.wait();
      pending.back().recording.ticket.cancel();
    }
    if (below(5) == 0) {
      pending.front().recording.transcript.wait();
      restart();
    }
    for (Pending& one : pending) check(one);
    if (below(2) == 0) warm->wait_until_idle();
    ASSERT_FALSE(HasFailure()) << "round " << round;
  }
  EXPECT_GT(reused, prompted / 10);
  EXPECT_GT(accepted, 0);
  EXPECT_GT(rejected, 0);
}

std::string variant_name(const testing::TestParamInfo<const char*>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(Families, Caching, testing::Values("gemma_dense", "qwen_ends_recurrent", "qwen4_experts"),
                         variant_name);
INSTANTIATE_TEST_SUITE_P(Families, Interleaving,
                         testing::Values("gemma_e", "qwen_experts_head", "qwen_attention_only", "qwen4_head"),
                         variant_name);

}  // namespace
}  // namespace weir
