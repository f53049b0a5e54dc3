#include "replay/yardstick.h"

#include <gtest/gtest.h>

#include <bit>
#include <map>
#include <random>
#include <set>

#include "replay/belady.h"

namespace walahead {
namespace {

struct Use {
  enum Kind { kNeed, kOverwrite } kind;
  BlockNumber block;
};

std::vector<Use> RandomUses(uint32_t seed, size_t count, uint32_t pages) {
  std::mt19937 random(seed);
  std::vector<Use> uses(count);
  for (Use& use : uses) {
    // Skewed, so that stretches of all lengths occur.
    const uint32_t among = 1 + random() % pages;
    use = {random() % 4 == 0 ? Use::kOverwrite : Use::kNeed,
           static_cast<BlockNumber>(random() % among)};
  }
  return uses;
}

uint64_t Misses(const std::vector<Use>& uses, uint64_t frames,
                uint64_t max_tracked = Belady::kTrackedPages) {
  Belady memory(frames, max_tracked);
  for (const auto [kind, block] : uses) {
    if (kind == Use::kNeed) memory.Need({0, block}, true);
    if (kind == Use::kOverwrite) memory.Overwrite({0, block});
  }
  return memory.misses();
}

// Tries every content of the memory at every use, so it covers prefetching too.
uint64_t ByBruteForce(const std::vector<Use>& uses, int frames, uint32_t pages) {
  constexpr uint64_t kImpossible = 1 << 20;
  std::vector<uint64_t> reads(1U << pages, kImpossible);
  reads[0] = 0;
  for (const auto [kind, block] : uses) {
    std::vector<uint64_t> next(reads.size(), kImpossible);
    const uint32_t supplied = kind == Use::kOverwrite ? 1U << block : 0;
    for (uint32_t held = 0; held < reads.size(); ++held) {
      if (std::popcount(held) > frames || ((held >> block) & 1) == 0) continue;
      for (uint32_t before = 0; before < reads.size(); ++before)
        next[held] =
            std::min(next[held], reads[before] + std::popcount(held & ~before & ~supplied));
    }
    reads = next;
  }
  return std::ranges::min(reads);
}

// The rule as Belady gave it.
uint64_t ByLookingAhead(const std::vector<Use>& uses, size_t frames) {
  std::vector<size_t> next_need(uses.size());
  std::map<BlockNumber, size_t> upcoming;
  for (size_t i = uses.size(); i-- > 0;) {
    const auto next = upcoming.find(uses[i].block);
    const bool needed = next != upcoming.end() && uses[next->second].kind == Use::kNeed;
    next_need[i] = needed ? next->second : 0;
    upcoming[uses[i].block] = i;
  }
  std::set<size_t> kept_until;
  uint64_t misses = 0;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (kept_until.erase(i) == 0 && uses[i].kind == Use::kNeed) ++misses;
    if (kept_until.size() == frames) kept_until.erase(*kept_until.rbegin());
    if (next_need[i] != 0) kept_until.insert(next_need[i]);
  }
  return misses;
}

TEST(BeladyTest, EqualsBruteForce) {
  constexpr uint32_t kPages = 6;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    const std::vector<Use> uses = RandomUses(seed, 30, kPages);
    const int frames = 1 + static_cast<int>(seed % 5);
    ASSERT_EQ(Misses(uses, frames), ByBruteForce(uses, frames, kPages)) << "seed " << seed;
  }
}

TEST(BeladyTest, EqualsTheRuleThatLooksAheadOnALongRun) {
  const std::vector<Use> uses = RandomUses(1, 300'000, 50'000);
  for (const size_t frames : {2, 5000})
    EXPECT_EQ(Misses(uses, frames), ByLookingAhead(uses, frames)) << frames << " frames";
}

TEST(BeladyTest, StaysAFloorWhenItMustForget) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    const std::vector<Use> uses = RandomUses(seed, 3000, 400);
    const uint64_t frames = 1 + seed;
    const uint64_t forgetful = Misses(uses, frames, 4 * frames);
    EXPECT_LE(forgetful, Misses(uses, frames));
    EXPECT_GT(forgetful, Misses(uses, frames) * 2 / 3);
  }
}

TEST(CoverTest, EqualsBruteForce) {
  constexpr uint32_t kBlocks = 9;
  constexpr uint32_t kRequest = 3;
  for (uint32_t wanted = 0; wanted < 1U << kBlocks; ++wanted) {
    int fewest = kBlocks;
    for (uint32_t starts = 0; starts < 1U << kBlocks; ++starts) {
      if ((wanted & ~(starts | starts << 1 | starts << 2)) == 0)
        fewest = std::min(fewest, std::popcount(starts));
    }
    PageSet pages;
    for (BlockNumber block = 0; block < kBlocks; ++block) {
      if (((wanted >> block) & 1) != 0) pages.Insert({0, block});
    }
    ASSERT_EQ(Cover(pages.Extents(), kRequest, kRequest).reads, fewest) << wanted;
    ASSERT_EQ(Cover(pages.Extents(), kRequest, 0).blocks, pages.size()) << wanted;
  }
}

TEST(CoverTest, EndsARequestWithItsFile) {
  const std::vector<Extent> pages = {{0, kBlocksPerFile - 1, 2}, {1, kBlocksPerFile + 1, 1}};
  EXPECT_EQ(Cover(pages, 32, 32).reads, 3);
}

// One record for each effect, on a relation that has ten blocks to begin with.
uint64_t LeastBlocks(std::initializer_list<std::pair<EffectKind, BlockNumber>> effects) {
  constexpr Relation kRelation{1, 2, 3};
  FileTable files;
  files.Intern({kRelation, Fork::kMain});
  Task task;
  LeastReadsFinder finder(files, {10}, {.memory_blocks = 1}, task);
  for (const auto& [kind, block] : effects) {
    RecordBatch batch;
    batch.effects.push_back({.relation = kRelation, .block = block, .kind = kind});
    batch.records.emplace_back().effect_count = 1;
    finder.Feed(batch);
  }
  return finder.Finish().least.blocks;
}

TEST(YardstickTest, CountsOnlyWhatRedoMustRead) {
  using enum EffectKind;
  EXPECT_EQ(LeastBlocks({{kRead, 1}, {kRead, 2}, {kRead, 1}}), 3);
  EXPECT_EQ(LeastBlocks({{kRestore, 1}, {kRead, 1}, {kInit, 2}}), 0);
  EXPECT_EQ(LeastBlocks({{kRead, 10}}), 0) << "past the end";
  EXPECT_EQ(LeastBlocks({{kInit, 20}, {kVisitMap, 15}}), 0) << "zeros from an extension";
  EXPECT_EQ(LeastBlocks({{kInit, 20}, {kRead, 1}, {kRead, 20}}), 2) << "made, but not kept";
  EXPECT_EQ(LeastBlocks({{kRead, 5}, {kTruncate, 2}, {kInit, 9}, {kVisitMap, 5}}), 1);
  EXPECT_EQ(LeastBlocks({{kDrop, 0}, {kInit, 9}, {kVisitMap, 5}}), 0);
}

}  // namespace
}  // namespace walahead
