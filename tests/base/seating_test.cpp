// The first four machines have the figures that hwloc's recordings of them give. The others follow their makers' data.
#include "base/seating.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

namespace weir {
namespace {

// Consecutive cores that are alike. A figure of 0, or a cache of -1, is a file that is missing.
struct CoreRun {
  int cores;
  int siblings = 1;
  int cache = 0;
  int node = 0;
  int megahertz = 0;
  int capacity = 0;
};

std::vector<int> numbers(int first, int end) {
  std::vector<int> all(end - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

std::vector<Core> machine(const std::vector<CoreRun>& runs, std::vector<int> allowed = {}) {
  const std::filesystem::path folder = fmt::format("{}/weir-cores-{}", testing::TempDir(), getpid());
  int processor = 0;
  for (const CoreRun& run : runs) {
    for (int index = 0; index < run.cores * run.siblings; ++index, ++processor) {
      const auto write = [&](const std::string& name, const auto& value) {
        const std::filesystem::path file = folder / fmt::format("cpu{}", processor) / name;
        create_directories(file.parent_path());
        std::ofstream(file) << value << '\n';
      };
      const int first = processor - index % run.siblings;
      write("topology/thread_siblings_list", fmt::format("{}-{}", first, first + run.siblings - 1));
      write(fmt::format("node{}/uevent", run.node), "");
      if (run.cache >= 0) write("cache/index3/shared_cpu_list", fmt::format("{}-999", run.cache));
      if (run.megahertz > 0) write("cpufreq/cpuinfo_max_freq", 1000 * run.megahertz);
      if (run.capacity > 0) write("cpu_capacity", run.capacity);
    }
  }
  if (allowed.empty()) allowed = numbers(0, processor);
  std::vector<Core> cores = read_cores(folder, allowed);
  remove_all(folder);
  return cores;
}

// Such as "6 on 0-11 at 100%, 8 on 12-19 at 75%".
std::string seating(const std::vector<Core>& cores, int threads = 0) {
  const std::vector<Seat> seats = choose_seats(cores, threads > 0 ? threads : count_useful_cores(cores));
  std::vector<std::string> groups;
  for (size_t first = 0, end = 0; first < seats.size(); first = end) {
    const Seat& seat = seats[first];
    while (end < seats.size() && seats[end].processors == seat.processors) ++end;
    if (seat.processors.empty()) return fmt::format("{} anywhere", end - first);
    const auto [lowest, highest] = std::ranges::minmax(seat.processors);
    groups.push_back(fmt::format("{} on {}-{} at {:.0f}%", end - first, lowest, highest, 100 * seat.speed));
  }
  return fmt::format("{}", fmt::join(groups, ", "));
}

TEST(Seating, RaptorLakeHasTwoKindsUnderOneCache) {
  const std::vector<Core> cores =
      machine({{2, 2, 0, 0, 5000}, {2, 2, 0, 0, 5200}, {2, 2, 0, 0, 5000}, {8, 1, 0, 0, 3900}});
  EXPECT_EQ(seating(cores), "6 on 0-11 at 100%, 8 on 12-19 at 75%");
  EXPECT_EQ(seating(cores, 6), "6 on 0-11 at 100%");
  EXPECT_EQ(seating(cores, 4), "4 anywhere");
  EXPECT_EQ(seating(cores, 20), "20 anywhere");
}

TEST(Seating, Gb10HasTwoKindsUnderEachOfTwoCaches) {
  const std::vector<Core> cores = machine({{5, 1, 0, 0, 2808, 718},
                                           {5, 1, 0, 0, 3900, 997},
                                           {5, 1, 10, 0, 2808, 731},
                                           {4, 1, 10, 0, 3900, 1017},
                                           {1, 1, 10, 0, 3900, 1024}});
  EXPECT_EQ(seating(cores), "5 on 5-9 at 100%, 5 on 15-19 at 100%, 5 on 0-4 at 71%, 5 on 10-14 at 71%");
  EXPECT_EQ(neighbours_of(choose_seats(cores, 20), 3),
            (std::vector{4, 10, 11, 12, 13, 14, 0, 1, 2, 5, 6, 7, 8, 9, 15, 16, 17, 18, 19}));
}

TEST(Seating, KunpengHasFourNodesOfWhichAProcessMayHaveOne) {
  const std::vector<CoreRun> runs{
      {32, 1, 0, 0, 0, 1024}, {32, 1, 32, 1, 0, 1024}, {32, 1, 64, 2, 0, 1024}, {32, 1, 96, 3, 0, 1024}};
  EXPECT_EQ(seating(machine(runs)),
            "32 on 0-31 at 100%, 32 on 32-63 at 100%, 32 on 64-95 at 100%, 32 on 96-127 at 100%");
  EXPECT_EQ(seating(machine(runs), 16), "16 anywhere");
  EXPECT_EQ(seating(machine(runs, numbers(32, 64))), "32 anywhere");
}

TEST(Seating, AnOpteronsSiblingsShareASeat) {
  EXPECT_EQ(seating(machine({{4, 2, 0}, {4, 2, 8}, {4, 2, 16}}, numbers(1, 16))),
            "4 on 1-7 at 100%, 4 on 8-15 at 100%");
}

TEST(Seating, WorkIsSoughtInTheCacheThenInTheNode) {
  const std::vector<Seat> seats = choose_seats(machine({{2, 1, 0, 0}, {2, 1, 2, 0}, {2, 1, 4, 1}, {2, 1, 6, 1}}), 8);
  EXPECT_EQ(neighbours_of(seats, 3), (std::vector{2, 0, 1, 4, 5, 6, 7}));
}

TEST(Seating, LittleCoresGetAThreadOnlyOnRequest) {
  const std::vector<Core> rk3588 = machine({{4, 1, 0, 0, 1800, 414}, {4, 1, 0, 0, 2400, 1024}});
  EXPECT_EQ(seating(rk3588), "4 on 4-7 at 100%");
  EXPECT_EQ(seating(rk3588, 8), "4 on 4-7 at 100%, 4 on 0-3 at 40%");
  const std::vector<Core> meteor_lake =
      machine({{6, 2, 0, 0, 4800, 1024}, {8, 1, 0, 0, 3800, 1024}, {2, 1, -1, 0, 2500, 1024}});
  EXPECT_EQ(seating(meteor_lake), "6 on 0-11 at 100%, 8 on 12-19 at 79%");
}

TEST(Seating, WithoutADescriptionEveryProcessorIsACore) {
  EXPECT_EQ(seating(read_cores("/no/such/folder", numbers(0, 3))), "3 anywhere");
  EXPECT_EQ(seating({}, 1), "1 anywhere");
}

}  // namespace
}  // namespace weir
