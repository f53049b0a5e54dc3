// The planner beside a made-up server: short of memory, with a vague position, and before the last
// checkpoint.
#include "planner_rig.h"

namespace walahead {
namespace {

constexpr DiskRates kDisk{3000, 125 * kMiB};
constexpr uint32_t kBuffers = 2000;

// Redo through clock-swept buffers. Its kernel writes and drops the oldest page when it is full.
struct Recovery : Rig {
  Recovery(uint64_t room_blocks, const ReplayState& replay)
      : Rig(kDisk, {.iops = kDisk.iops,
                    .bytes_per_second = kDisk.bytes_per_second,
                    .shared_buffers = kBuffers}),
        room(room_blocks) {
    planner.memory().Set(room * kBlockSize / 2, room * kBlockSize);
    planner.SetReplayState(replay);
    planner.SetEndInSight(true);
  }

  // The planner is told the position after every `stride` uses.
  void Run(const std::vector<BlockNumber>& uses, size_t stride) {
    Note(uses);
    Warm();
    for (size_t i = 0; i < uses.size(); ++i) {
      if (i % stride == 0) planner.Advance(i + 1);
      Use(uses[i]);
      if (i % 16 != 0) continue;
      disk.now += 0.002;
      Warm();
      EXPECT_LE(planner.position(), i + 2);
    }
  }

  void Use(BlockNumber block) {
    if (const BufferId buffer = buffers.Find({0, block}); buffer != kNoBuffer)
      return buffers.Touch(buffer);
    if (!disk.cached.contains(block)) ++own_reads;
    Cache(block);
    const BufferId buffer = buffers.ChooseVictim();
    if (buffers[buffer].valid) {
      disk.dirty.insert(buffers[buffer].page.block);
      Cache(buffers[buffer].page.block);
    }
    buffers.Assign(buffer, {0, block});
  }

  void Cache(BlockNumber block) {
    if (disk.cached.insert(block).second) by_age.push_back(block);
    for (; disk.cached.size() > room && !by_age.empty(); by_age.pop_front()) {
      disk.StartWriting({0, by_age.front(), 1});
      disk.cached.erase(by_age.front());
    }
  }

  uint64_t requests() const { return own_reads + disk.reads.size() + disk.writes.size(); }

  const uint64_t room;
  BufferDirectory buffers{kBuffers};
  std::deque<BlockNumber> by_age;
  uint64_t own_reads = 0;
};

std::vector<BlockNumber> RandomUses(size_t count, BlockNumber among) {
  std::mt19937 random(among);
  std::vector<BlockNumber> uses(count);
  for (BlockNumber& block : uses) block = random() % among;
  return uses;
}

TEST(ShortOfMemory, TripwiresKeepASmallWindowAheadOfAServerThatTellsNoPosition) {
  const std::vector<BlockNumber> uses = RandomBlocks(20000, 400000);
  Recovery blind(4000, {});
  blind.Run(uses, uses.size());
  EXPECT_GT(blind.own_reads, 15000);

  Recovery wired(4000, {.vague_position = true});
  wired.Run(uses, uses.size());
  EXPECT_LT(wired.own_reads, 200);
}

TEST(ShortOfMemory, GapsAreReleasedSoThatASmallBudgetStillMerges) {
  Rig rig({500, 125 * kMiB},
          {.max_cache_bytes = 5000 * kBlockSize, .iops = 500, .bytes_per_second = 125 * kMiB});
  const std::vector<BlockNumber> blocks = RandomBlocks(4000, 30000);
  rig.Warm(blocks);
  EXPECT_LT(rig.planner.reads(), 1200);
  EXPECT_EQ(rig.disk.cached, std::set(blocks.begin(), blocks.end()));
  EXPECT_LE(rig.disk.most_cached, 5000 + 32);
}

TEST(ShortOfMemory, TheBudgetHasAFloor) {
  Rig rig(kDisk);
  rig.Warm(RandomBlocks(20000, 20000));
  for (int round = 0; round < 12; ++round) {
    rig.disk.cached.clear();
    rig.disk.now += 1;
    rig.Warm();
  }
  EXPECT_EQ(rig.planner.memory().bytes(), 8 << 20);
  EXPECT_GE(rig.disk.cached.size(), 256);
}

TEST(ShortOfMemory, TheStewardSparesRequestsAndLeavesOthersPagesAlone) {
  const std::vector<BlockNumber> uses = RandomUses(60000, 16000);
  Recovery alone(4000, {});
  for (const BlockNumber block : uses) alone.Use(block);

  Recovery helped(4000, {});
  constexpr BlockNumber kQueriedPage = 16001;
  helped.disk.cached.insert(kQueriedPage);
  helped.Run(uses, 16);
  EXPECT_TRUE(helped.planner.memory().outgrown());
  EXPECT_LT(helped.requests(), alone.requests() * 3 / 4);
  EXPECT_LT(helped.own_reads, alone.own_reads / 20);
  EXPECT_TRUE(helped.disk.cached.contains(kQueriedPage));
}

TEST(AmpleMemory, NothingIsReleasedNorWrittenForAServerThatIsOpen) {
  Recovery recovery(1000000, {});
  recovery.Run(RandomUses(30000, 16000), 16);
  EXPECT_EQ(recovery.own_reads, 0);
  EXPECT_EQ(recovery.planner.released_blocks(), 0);
  EXPECT_TRUE(recovery.disk.writes.empty());
}

TEST(AmpleMemory, PagesAreWrittenEarlyOnlyOnceAndInWholeRuns) {
  Recovery recovery(1000000, {.syncs_at_end = true});
  const std::vector<BlockNumber> uses = RandomUses(12000, 40000);
  recovery.Run(uses, 16);
  std::set<BlockNumber> written;
  for (const Extent write : recovery.disk.writes) {
    for (BlockNumber block = write.first; block < write.end(); ++block) {
      EXPECT_TRUE(written.insert(block).second) << block;
      EXPECT_FALSE(recovery.disk.dirty.contains(block)) << block;
    }
  }
  EXPECT_GT(written.size(), 7000);
  const auto runs = std::ranges::count_if(
      written, [&](BlockNumber block) { return !written.contains(block - 1); });
  EXPECT_EQ(recovery.disk.writes.size(), runs);
}

}  // namespace
}  // namespace walahead
