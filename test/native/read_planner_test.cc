#include "planner/read_planner.h"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <random>
#include <set>

namespace walahead {
namespace {

constexpr RelationFork kTable{{1663, 5, 16384}};
constexpr double kMiB = 1 << 20;

// Limits requests and bytes apart, as a cloud volume or a cgroup does, each with a little credit.
class QueueDisk final : public Storage {
 public:
  explicit QueueDisk(DiskRates rates) : rates_(rates) {}

  std::optional<BlockNumber> Size(FileId) override { return 4 * kBlocksPerFile; }
  void Prefetch(Extent extent) override {
    constexpr double kCreditSeconds = 0.05;
    const double earliest = std::max(busy_until, now) - kCreditSeconds;
    requests_paid_ = std::max(requests_paid_, earliest) + 1 / rates_.iops;
    bytes_paid_ = std::max(bytes_paid_, earliest) +
                  static_cast<double>(extent.count * kBlockSize) / rates_.bytes_per_second;
    busy_until = std::max({now, requests_paid_, bytes_paid_});
    longest_queue = std::max(longest_queue, busy_until - now);
    arrival_[extent.first] = busy_until;
    for (BlockNumber block = extent.first; block < extent.end(); ++block) cached.insert(block);
    reads.push_back(extent);
  }
  bool Arrived(Extent extent) override { return arrival_[extent.first] <= now; }
  void Await(Extent extent) override { now = std::max(now, arrival_[extent.first]); }
  bool Resident(Extent extent, std::span<uint8_t> flags) override {
    for (uint32_t i = 0; i < extent.count; ++i) flags[i] = cached.contains(extent.first + i);
    return tells;
  }
  double Now() override { return now; }

  void Resize(FileId, BlockNumber, BlockNumber) override { ADD_FAILURE(); }
  void Remove(FileId) override { ADD_FAILURE(); }
  void Read(PageId, std::byte*) override { ADD_FAILURE(); }
  void Write(PageId, const std::byte*) override { ADD_FAILURE(); }

  double now = 0;
  double busy_until = 0;
  double longest_queue = 0;
  bool tells = true;
  std::set<BlockNumber> cached;
  std::vector<Extent> reads;

 private:
  const DiskRates rates_;
  double requests_paid_ = 0;
  double bytes_paid_ = 0;
  std::map<BlockNumber, double> arrival_;
};

struct Rig {
  Rig(DiskRates rates, const PlannerOptions& options) : disk(rates), planner(disk, options) {}
  explicit Rig(DiskRates rates)
      : Rig(rates, {.iops = rates.iops, .bytes_per_second = rates.bytes_per_second}) {}

  // Returns the disk's time once all has been read.
  double Warm(const std::vector<BlockNumber>& blocks) {
    for (const BlockNumber block : blocks) planner.Note(kTable, block, EffectKind::kRead, ++lsn);
    for (planner.Pump(); !planner.idle(); planner.Pump()) {
      if (!planner.reading()) disk.now += 0.005;
      planner.AwaitOldest();
    }
    return disk.now;
  }

  QueueDisk disk;
  ReadPlanner planner;
  Lsn lsn = 0;
};

std::vector<BlockNumber> RandomBlocks(size_t count, BlockNumber among) {
  std::vector<BlockNumber> blocks(among);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), std::mt19937(count));
  blocks.resize(count);
  return blocks;
}

constexpr DiskRates kFewRequests{500, 125 * kMiB};
constexpr DiskRates kDisks[] = {kFewRequests, {3000, 125 * kMiB}, {16000, 100 * kMiB}};

TEST(ReadPlanner, CoversEveryNeedAndIsNeverSlowerThanSingleReads) {
  for (const DiskRates rates : kDisks) {
    for (const BlockNumber among : {3000, 30000, 300000}) {
      Rig rig(rates);
      const std::vector<BlockNumber> blocks = RandomBlocks(3000, among);
      EXPECT_LE(rig.Warm(blocks), rates.Seconds(3000, 3000.0 * kBlockSize) * 1.1);
      for (const BlockNumber block : blocks) ASSERT_TRUE(rig.disk.cached.contains(block));
      EXPECT_LT(rig.disk.longest_queue, 0.15);
    }
  }
}

TEST(ReadPlanner, ServesTheEarliestNeedFirstAndStopsAtAFilesEnd) {
  Rig rig(kFewRequests);
  rig.Warm({9000, kBlocksPerFile, 10, kBlocksPerFile - 1, 12, 9001});
  std::vector<std::pair<BlockNumber, uint32_t>> reads;
  for (const Extent read : rig.disk.reads) reads.emplace_back(read.first, read.count);
  EXPECT_EQ(reads,
            (decltype(reads){{9000, 2}, {kBlocksPerFile, 1}, {10, 3}, {kBlocksPerFile - 1, 1}}));
}

TEST(ReadPlanner, BridgesNoGapThatHoldsACachedPage) {
  Rig rig(kFewRequests);
  rig.disk.cached = {12, 20};
  rig.Warm({10, 14, 16, 20});
  EXPECT_EQ(rig.planner.reads(), 2);
  EXPECT_EQ(rig.planner.read_bytes(), 4 * kBlockSize);
}

TEST(ReadPlanner, TakesNothingAsCachedWhereTheKernelWillNotTell) {
  Rig rig(kFewRequests);
  rig.disk.cached = {10};
  rig.disk.tells = false;
  rig.Warm({10});
  EXPECT_EQ(rig.planner.reads(), 1);
  EXPECT_FALSE(rig.planner.horizon().residency_known());
}

TEST(ReadPlanner, LearnsADiskThatItIsNotToldAbout) {
  const std::vector<BlockNumber> blocks = RandomBlocks(60000, 200000);
  for (const DiskRates rates : kDisks) {
    EXPECT_LT(Rig(rates, {.max_cache_bytes = uint64_t{8} << 30}).Warm(blocks),
              Rig(rates, {.max_cache_bytes = uint64_t{8} << 30,
                          .iops = rates.iops,
                          .bytes_per_second = rates.bytes_per_second})
                      .Warm(blocks) *
                  1.3)
        << rates.iops;
  }
}

TEST(ReadPlanner, ReadsEvictedPagesAgainMergedAndShrinksItsHorizon) {
  Rig rig(kFewRequests);
  rig.Warm(RandomBlocks(4000, 4000));
  const uint64_t reads = rig.planner.reads();
  const uint64_t budget = rig.planner.budget_bytes();
  rig.disk.cached.erase(rig.disk.cached.begin(), rig.disk.cached.find(640));
  rig.disk.now += 1;
  rig.Warm({});
  EXPECT_EQ(rig.planner.horizon().evicted_blocks(), 640);
  EXPECT_LT(rig.planner.budget_bytes(), std::min<uint64_t>(budget, 4000 * kBlockSize));
  EXPECT_GT(rig.planner.reads(), reads);
  EXPECT_LE(rig.planner.reads(), reads + 640 / 16);
}

TEST(ReadPlanner, KeepsToMaxIops) {
  Rig rig({100000, 1000 * kMiB}, {.max_iops = 200});
  const double seconds = rig.Warm(RandomBlocks(1000, 500000));
  EXPECT_NEAR(static_cast<double>(rig.planner.reads()) / seconds, 200, 10);
}

}  // namespace
}  // namespace walahead
