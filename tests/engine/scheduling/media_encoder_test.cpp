#include "engine/scheduling/media_encoder.h"

#include <gmock/gmock.h>

#include "compute/cpu/cpu_backend.h"
#include "engine/fake_model.h"
#include "engine/recording.h"
#include "engine/scheduling/scheduler.h"

namespace weir {
namespace {

// A sound's first sample is its name, and each sample takes a step and gives a row.
class CountingTower final : public AudioTower {
 public:
  EncodingSteps encode(const MediaInput& input, std::vector<float>& values) const override {
    EncodingSteps steps;
    for (const float sample : input.samples) {
      steps.emplace_back([this, &values, sample, name = static_cast<char>(input.samples.front())] {
        *history += name;
        values.push_back(sample);
      });
    }
    return steps;
  }

  MediaLayout layout(const std::vector<size_t>& /*pieces*/) const override { return {}; }

  std::string* history = nullptr;
};

class Encoding : public testing::Test {
 protected:
  Encoding() {
    auto tower = std::make_unique<CountingTower>();
    tower->history = &history;
    towers.audio = std::move(tower);
    // A step of streams alone is a dot, and one with a prompt a P.
    model.before_forward = [this](const Batch& batch) { history += batch.tokens.size() > 1 ? 'P' : '.'; };
  }

  static Request with_sound(char name, int rows) {
    Request request{.prompt = {std::vector<Token>(rows + 2, 1)}, .max_tokens = 1};
    auto content = std::make_shared<MediaContent>();
    content->input.samples.assign(rows, name);
    request.prompt.spans = {{.first = 1, .count = rows, .digest = Digest().then(name), .content = std::move(content)}};
    return request;
  }

  // They arrive together, at the first token of the first.
  std::vector<Outcome> run(const std::vector<Request>& requests) {
    std::vector<Recording> others;
    bool has_begun = false;
    const auto begin = [&](const GeneratedToken& /*token*/) {
      for (size_t index = 1; index < requests.size() && !has_begun; ++index)
        others.push_back(record(scheduler, requests[index]));
      return has_begun = true;
    };
    std::vector<Outcome> outcomes{record(scheduler, requests.front(), begin).transcript.get().outcome};
    for (Recording& other : others) outcomes.push_back(other.transcript.get().outcome);
    scheduler.wait_until_idle();
    return outcomes;
  }

  const Request one_token{.prompt = {{1}}, .max_tokens = 1};
  std::string history;
  std::unique_ptr<Backend> backend = make_cpu_backend(1);
  FakeModel model{*backend};
  Towers towers;
  // With no time for a turn, the encoder takes one step in each.
  Scheduler scheduler{*backend,
                      model,
                      {.workload = {.context = 256, .sequences = 4, .chunk = 16},
                       .request_context = 256,
                       .queue = 8,
                       .longest_stream_wait = 0,
                       .encoder = {&towers, backend.get()}}};
};

TEST_F(Encoding, AStreamGetsATokenAfterEveryTurnOfTheEncoder) {
  run({{.prompt = {{1}}, .max_tokens = 8}, with_sound('a', 4)});
  EXPECT_EQ(history, ".a.a.a.a.P..");
}

TEST_F(Encoding, ASmallFileDoesNotWaitForALargeOne) {
  run({one_token, with_sound('a', 6), with_sound('b', 2)});
  EXPECT_EQ(history, ".ababPaaaaP");
}

TEST_F(Encoding, PromptsAndTheEncoderTakeTurns) {
  run({one_token, with_sound('a', 4), {.prompt = {std::vector<Token>(32, 2)}, .max_tokens = 1}});
  EXPECT_EQ(history, ".aPaPaaP");
}

TEST_F(Encoding, ContentIsEncodedOnceWhateverComesBeforeIt) {
  const Request first = with_sound('a', 3);
  Request second = first;
  second.prompt.tokens.front() = 2;
  run({one_token, first, second});
  run({second});
  EXPECT_EQ(std::count(history.begin(), history.end(), 'a'), 3);
  EXPECT_TRUE(first.prompt.spans.front().content->input.samples.empty());
}

TEST_F(Encoding, AFailureEndsOnlyTheRequestsOfItsFile) {
  const Request broken = with_sound('a', 3);
  broken.prompt.spans.front().content->input.samples.back() = NAN;
  const std::vector<Outcome> outcomes = run({one_token, broken, with_sound('b', 5)});
  EXPECT_THAT([&] { std::rethrow_exception(outcomes[1].error); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not finite")));
  EXPECT_EQ(outcomes[2].reason, FinishReason::length);
}

}  // namespace
}  // namespace weir
