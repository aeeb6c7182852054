#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/residency.h"
#include "compute/random_data.h"

namespace weir {
namespace {

// Two layers of experts in a file. They are more than can be on their way at once.
class StreamedExperts : public testing::Test {
 protected:
  using Values = std::vector<float>;
  static constexpr int kWidth = 64;
  static constexpr int kExperts = 70;
  static constexpr int kLead = 37;  // so that no matrix starts at a block of the disk

  StreamedExperts() {
    write_file();
    file = std::make_shared<const MappedFile>(path);
  }
  ~StreamedExperts() override { std::filesystem::remove(path); }

  void write_file() const {
    std::ofstream(path, std::ios::binary)
        .write(std::string(kLead, 'x').data(), kLead)
        .write(reinterpret_cast<const char*>(all.matrices.front()), static_cast<std::streamsize>(all.bytes()));
  }

  FeedForward load(int layer, double share) const {
    const auto stack = [&](int index) {
      WeightData data{.type = all.type, .rows = kWidth, .columns = kWidth, .owner = file, .mapped = true};
      for (int expert = 0; expert < kExperts; ++expert)
        data.matrices.push_back(&file->bytes()[kLead] +
                                (all.matrices[(3 * layer + index) * kExperts + expert] - all.matrices[0]));
      return ops->load_matrix(data, {.type = all.type, .resident_share = share});
    };
    return {stack(0), stack(1), stack(2)};
  }

  Values apply(const FeedForward& weights, int rows, unsigned seed) const {
    const Tensor x = ops->write(random_values(size_t{kWidth} * rows, seed), kWidth);
    const Tensor logits = ops->write(random_values(size_t{kExperts} * rows, seed + 1000), kExperts);
    Values values(size_t{kWidth} * rows);
    ops->read(ops->experts(x, logits, weights, {4}), values);
    return values;
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() / fmt::format("weir-experts-{}", getpid());
  const WeightData all = random_weights(WeightType::q8_0, kWidth, kWidth, 1, 6 * kExperts);
  const std::unique_ptr<Backend> ops = make_cpu_backend(2);
  std::shared_ptr<const MappedFile> file;
};

TEST_F(StreamedExperts, GiveTheBitsOfResidentOnes) {
  const FeedForward resident[]{load(0, 1), load(1, 1)};
  for (const double share : {0.0, 0.1, 0.9}) {
    const FeedForward streamed[]{load(0, share), load(1, share)};
    unsigned seed = 0;
    for (const int rows : {1, 150, 1, 0, 3, 40, 1, 1, 150}) {
      for (const int layer : {0, 1}) {
        ++seed;
        ASSERT_EQ(apply(streamed[layer], rows, seed), apply(resident[layer], rows, seed))
            << share << ", " << rows << " rows";
      }
    }
  }
}

TEST_F(StreamedExperts, AFailedReadNamesTheFileAndLeavesNoTrace) {
  const FeedForward resident = load(0, 1);
  const FeedForward streamed = load(0, 0.5);
  const Values kept = apply(streamed, 1, 1);
  // Within the third stack, so that some matrices of an expert arrive and another does not.
  std::filesystem::resize_file(path, all.bytes() * 5 / 12);
  EXPECT_THAT([&] { apply(streamed, 150, 2); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(path.filename().string() + " cannot be read")));
  write_file();
  EXPECT_EQ(apply(streamed, 150, 2), apply(resident, 150, 2));
  EXPECT_EQ(apply(streamed, 1, 1), kept);
}

TEST_F(StreamedExperts, ThoseInMemoryAreNotReadAgain) {
  const FeedForward streamed = load(0, 0.1);
  const Values first = apply(streamed, 1, 1);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(apply(streamed, 1, 1), first);
}

TEST(ExpertResidency, KeepsTheMostUsedAndFollowsAChange) {
  cpu::Residency residency(4, 2);
  const auto step = [&](const std::vector<int>& rows) {
    residency.count(rows);
    std::vector<int> held;
    for (int expert = 0; expert < 4; ++expert)
      if (rows[expert] > 0 && residency.slot_of(expert) == cpu::Residency::kNone) residency.admit(expert);
    for (int expert = 0; expert < 4; ++expert)
      if (residency.slot_of(expert) != cpu::Residency::kNone) held.push_back(expert);
    return held;
  };
  EXPECT_EQ(step({1, 9, 2, 8}), (std::vector{1, 3}));
  EXPECT_EQ(step({1, 0, 1, 0}), (std::vector{1, 3}));
  for (int turn = 0; turn < 1000; ++turn) step({0, 1, 0, 1});
  for (int turn = 0; turn < 50; ++turn) step({1, 0, 0, 1});
  EXPECT_EQ(step({0, 1, 0, 0}), (std::vector{0, 3}));
}

}  // namespace
}  // namespace weir
