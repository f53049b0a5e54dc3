#include "planner/read_planner.h"

#include "planner_rig.h"

namespace walahead {
namespace {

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
  EXPECT_FALSE(rig.planner.residency_known());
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

TEST(ReadPlanner, LearnsADiskWhoseReadsArriveLateOrInClumpsOrOutOfOrder) {
  for (const BlockNumber among : {100000, 200000, 480000}) {
    const std::vector<BlockNumber> blocks = RandomBlocks(30000, among);
    for (const DiskRates rates : {kDisks[0], kDisks[1], DiskRates{6000, 250 * kMiB}}) {
      for (const double wait : {0.03, 0.06, 0.1}) {
        for (const QueueDisk::Queue& queue :
             {QueueDisk::Queue{.rates = rates, .latency = wait},
              QueueDisk::Queue{.rates = rates, .slice = wait},
              QueueDisk::Queue{.rates = rates, .first_touch = wait, .slots = 128}}) {
          Rig learning(rates, {.max_cache_bytes = uint64_t{8} << 30});
          Rig told(rates, {.max_cache_bytes = uint64_t{8} << 30,
                           .iops = rates.iops,
                           .bytes_per_second = rates.bytes_per_second});
          learning.disk.queues = told.disk.queues = {queue};
          EXPECT_LT(learning.Warm(blocks), told.Warm(blocks) * 1.3)
              << among << " blocks, " << rates.iops << " IOPS, latency " << queue.latency
              << ", slice " << queue.slice << ", first touch " << queue.first_touch;
        }
      }
    }
  }
}

TEST(ReadPlanner, ReadsEvictedPagesAgainMergedAndShrinksItsHorizon) {
  Rig rig(kFewRequests);
  rig.Warm(RandomBlocks(4000, 4000));
  const uint64_t reads = rig.planner.reads();
  const uint64_t budget = rig.planner.memory().bytes();
  rig.disk.cached.erase(rig.disk.cached.begin(), rig.disk.cached.find(640));
  rig.disk.now += 1;
  rig.Warm();
  EXPECT_EQ(rig.planner.window().evicted_blocks(), 640);
  EXPECT_LT(rig.planner.memory().bytes(), std::min<uint64_t>(budget, 4000 * kBlockSize));
  EXPECT_GT(rig.planner.reads(), reads);
  EXPECT_LE(rig.planner.reads(), reads + 640 / 16);
}

TEST(ReadPlanner, ReadsNoGapBeforeItKnowsTheDiskNorWithRequestsToSpare) {
  Rig brief({3000, 125 * kMiB}, {});
  brief.Warm(RandomBlocks(200, 1000));
  EXPECT_EQ(brief.planner.read_bytes(), 200 * kBlockSize);

  Rig ample({100000, 500 * kMiB});
  ample.Warm(RandomBlocks(12000, 300000));
  EXPECT_EQ(ample.planner.read_bytes(), 12000 * kBlockSize);
}

TEST(ReadPlanner, KeepsAsManyReadsInFlightAsLatencyDemands) {
  Rig rig({3000, 20 * kMiB});
  rig.disk.queues[0].latency = 0.06;
  // 64 at a time would take 5.6 s.
  EXPECT_LT(rig.Warm(RandomBlocks(6000, 500000)), 3);
}

TEST(ReadPlanner, ASlowDeviceDoesNotHoldUpAFastOne) {
  Rig rig({10000, 80 * kMiB}, {});
  rig.disk.queues.push_back({{100, 0.8 * kMiB}});
  for (const BlockNumber block : RandomBlocks(2000, 500000)) {
    rig.Note({block});
    rig.planner.Note({{1700, 5, 16385}}, block, EffectKind::kRead, rig.lsn);
  }
  for (; rig.disk.now < 1; rig.disk.now += 0.001) rig.planner.Pump();
  EXPECT_GE(rig.disk.cached.size(), 2000);
  EXPECT_LT(rig.disk.queues[1].busy_until, 1.5);
}

TEST(ReadPlanner, DoesNotTakeACacheThatItCannotSeeForOneThatLosesPages) {
  Rig rig(kFewRequests);
  rig.disk.blind = true;
  rig.Warm(RandomBlocks(4000, 4000));
  const uint64_t reads = rig.planner.reads();
  rig.disk.now += 1;
  rig.Warm();
  EXPECT_FALSE(rig.planner.residency_known());
  EXPECT_EQ(rig.planner.window().evicted_blocks(), 0);
  EXPECT_EQ(rig.planner.reads(), reads);
}

TEST(ReadPlanner, CountsNoEvictionOfAPageThatItDidNotRead) {
  Rig rig(kFewRequests);
  const std::vector<BlockNumber> blocks = RandomBlocks(4000, 4000);
  rig.disk.cached = {blocks.begin(), blocks.end()};
  rig.Warm(blocks);
  const uint64_t budget = rig.planner.memory().bytes();
  rig.disk.cached.clear();
  rig.disk.now += 1;
  rig.Warm();
  EXPECT_EQ(rig.disk.cached.size(), 4000);
  EXPECT_EQ(rig.planner.window().evicted_blocks(), 0);
  EXPECT_EQ(rig.planner.memory().bytes(), budget);
}

TEST(ReadPlanner, ADryRunPlansNoPageTwice) {
  Rig rig(kFewRequests, {.iops = 500, .bytes_per_second = 125 * kMiB, .dry_run = true});
  const std::vector<BlockNumber> blocks = RandomBlocks(4000, 8000);
  for (auto part = blocks.begin(); part != blocks.end(); part += 1000)
    rig.Warm({part, part + 1000});
  EXPECT_LE(rig.planner.read_bytes(), 8000 * kBlockSize);
  EXPECT_TRUE(rig.disk.reads.empty());
}

TEST(ReadPlanner, ReadsWhatTheServersPrefetcherWillWasteOnlyWhileThatIsOn) {
  Rig rig(kFewRequests);
  for (const BlockNumber block : RandomBlocks(640, 640)) {
    rig.Note({block}, EffectKind::kRestore);
    rig.Note({block});
  }
  rig.Note(RandomBlocks(100, 100000), EffectKind::kRestore);
  rig.Warm();
  EXPECT_EQ(rig.planner.reads(), 0);
  rig.planner.SetReplayState({.lookahead = 64});
  rig.Warm();
  EXPECT_EQ(rig.planner.window().wasted_prefetches(), 640);
  EXPECT_EQ(rig.planner.reads(), 20);
  EXPECT_EQ(rig.planner.counters()[Outcome::kPrefetch], 0);
}

TEST(ReadPlanner, KeepsToMaxIops) {
  Rig rig({100000, 1000 * kMiB}, {.max_iops = 200});
  const double seconds = rig.Warm(RandomBlocks(1000, 500000));
  EXPECT_NEAR(static_cast<double>(rig.planner.reads()) / seconds, 200, 10);
}

}  // namespace
}  // namespace walahead
