#include "walahead/index/read_stream.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace walahead {
namespace {

using Frames = BufferPool::Frames;
using Kind = BlockRequest::Kind;
constexpr BlockNumber kBlocks = 2000;

// Each page begins with its own number. A page is cached once it has been read.
class FakeStorage final : public Storage {
 public:
  std::optional<BlockNumber> Size(FileId) override { return kBlocks; }
  void Read(PageId page, std::byte* frame) override {
    Store(frame, page.block);
    cached.insert(page.block);
  }
  bool ReadIfCached(PageId page, std::byte* frame) override {
    Store(frame, cached.contains(page.block) ? page.block : kInvalidBlock);
    return cached.contains(page.block);
  }
  void Prefetch(Extent extent) override { prefetches.push_back(extent); }
  void ExpectScatter(bool expected) override { scatter = expected; }

  void Resize(FileId, BlockNumber, BlockNumber) override { ADD_FAILURE(); }
  void Remove(FileId) override { ADD_FAILURE(); }
  void Write(PageId, const std::byte*) override { ADD_FAILURE(); }
  bool Arrived(Extent) override { return true; }
  void Await(Extent) override {}
  bool Resident(Extent, std::span<uint8_t>) override { return false; }
  double Now() override { return 0; }

  std::set<BlockNumber> cached;
  std::vector<Extent> prefetches;
  bool scatter = false;
};

std::vector<BlockNumber> Sequence(BlockNumber first, int step, size_t count) {
  std::vector<BlockNumber> blocks(count);
  std::ranges::generate(blocks, [&] { return std::exchange(first, first + step); });
  return blocks;
}

struct Rig {
  explicit Rig(std::vector<BlockNumber> list, ReadStreamOptions options = {},
               uint32_t buffers = 4096, Frames frames = Frames::kReal)
      : blocks(std::move(list)),
        pool(storage, buffers, frames),
        stream(pool, 0, [this] { return Answer(); }, std::move(options)) {}

  BlockRequest Answer() {
    if (const std::optional<Kind> kind = interrupt()) return {*kind};
    if (asked == blocks.size()) return {Kind::kEnd};
    return {Kind::kBlock, blocks[asked++]};
  }

  // kInvalidBlock for no page.
  BlockNumber Take() {
    const std::optional<ReadStream::Page> page = stream.Next();
    if (!page) return kInvalidBlock;
    EXPECT_EQ(Load<BlockNumber>(page->bytes.data()), page->block);
    frames_seen.insert(page->bytes.data());
    return page->block;
  }

  void Expect(size_t from, size_t to) {
    for (size_t i = from; i < to; ++i) ASSERT_EQ(Take(), blocks[i]);
  }

  std::vector<BlockNumber> blocks;
  size_t asked = 0;
  std::set<const std::byte*> frames_seen;
  std::function<std::optional<Kind>()> interrupt = [] { return std::nullopt; };
  FakeStorage storage;
  BufferPool pool;
  ReadStream stream;
};

TEST(ReadStream, DistanceGrowsOnMissesAndDecaysOnHits) {
  Rig rig(Sequence(0, 2, 1000), {.io_concurrency = 8});
  rig.storage.cached.insert(rig.blocks.begin() + 100, rig.blocks.end());
  rig.Expect(0, 1);
  EXPECT_EQ(rig.asked, 1U);
  rig.Expect(1, 50);
  EXPECT_GE(rig.stream.distance(), 8U);
  EXPECT_EQ(rig.storage.prefetches.size(), 49U + 8U);
  EXPECT_GT(rig.stream.stats().ungets, 0U);
  rig.Expect(50, 900);
  EXPECT_EQ(rig.stream.distance(), 1U);
  EXPECT_EQ(rig.asked, 900U);
  EXPECT_LT(rig.storage.prefetches.size(), 110U);
}

TEST(ReadStream, CombinesAdjacentBlocksInEitherDirection) {
  for (const int step : {1, -1}) {
    Rig rig(Sequence(1000, step, 1000));
    rig.Expect(0, 1000);
    EXPECT_LT(rig.storage.prefetches.size(), 1000U / 16 + 8);
    for (const Extent read : rig.storage.prefetches) EXPECT_LE(read.count, 16U);
    EXPECT_EQ(rig.stream.stats().pages_read, 1000U);
  }
}

TEST(ReadStream, TurnsReadaheadOffOnlyWhileMissesAreScattered) {
  std::vector<BlockNumber> blocks;
  for (BlockNumber i = 0; i < 200; ++i) blocks.push_back(i * 337 % 1000);
  // Three ascending runs, taking turns.
  for (BlockNumber i = 0; i < 200; ++i) blocks.push_back(1000 + i % 3 * 300 + i / 3);
  Rig rig(blocks);
  rig.Expect(0, 100);
  EXPECT_TRUE(rig.storage.scatter);
  rig.Expect(100, 400);
  EXPECT_FALSE(rig.storage.scatter);
}

TEST(ReadStream, APausedStreamAsksNothingUntilItIsResumed) {
  Rig rig(Sequence(0, 2, 100));
  rig.Expect(0, 10);
  rig.interrupt = [] { return Kind::kPause; };
  rig.Expect(10, 11);
  rig.interrupt = [] { return std::nullopt; };
  const size_t asked = rig.asked;
  rig.Expect(11, 15);
  EXPECT_EQ(rig.asked, asked);
  rig.stream.Resume();
  rig.Expect(15, 16);
  EXPECT_GT(rig.asked, asked);
  EXPECT_EQ(rig.stream.stats().pauses, 1U);
}

TEST(ReadStream, RewindStartsNoReadTwice) {
  Rig rig(Sequence(0, 2, 200));
  rig.Expect(0, 50);
  rig.stream.Rewind();
  rig.asked = 45;
  rig.Expect(45, 200);
  EXPECT_EQ(rig.storage.prefetches.size(), 200U);
  EXPECT_GT(rig.stream.stats().forwarded, 0U);
}

TEST(ReadStream, ARefusedPageThrowsOnlyInItsTurn) {
  const auto verify = [](Bytes, BlockNumber block) {
    if (block == 40) throw Error(ErrorCode::kBadInput, "torn");
  };
  Rig rig(Sequence(0, 2, 100), {.verify = verify});
  rig.storage.cached = {8, 40};
  rig.Expect(0, 20);
  EXPECT_THROW(rig.Take(), Error);
  EXPECT_THROW(rig.Take(), Error);
}

TEST(ReadStream, APoolGrowsOnlyAsPagesAreUsedAgainAndLosesNoHit) {
  std::vector<BlockNumber> blocks = Sequence(0, 2, 1000);
  for (int pass = 0; pass < 2; ++pass) {
    for (const BlockNumber block : Sequence(0, 2, 300)) blocks.push_back(block);
  }
  Rig rig(blocks, {}, 4096, Frames::kOnReuse);
  rig.Expect(0, 1000);
  EXPECT_EQ(rig.frames_seen.size(), 64U);
  rig.Expect(1000, 1600);
  EXPECT_EQ(rig.frames_seen.size(), 64U + 300U);
  EXPECT_EQ(rig.stream.stats().pages_read, 1000U);
  EXPECT_EQ(rig.stream.stats().hits, 600U);
}

// Repeats, runs in both directions, near misses and jumps.
std::vector<BlockNumber> RandomWalk(std::mt19937& random) {
  std::vector<BlockNumber> blocks = {0};
  while (blocks.size() < 3000) {
    const BlockNumber step = random() % 3 == 0 ? random() : kBlocks + random() % 5 - 2;
    for (unsigned n = 1 + random() % 20; n > 0; --n)
      blocks.push_back((blocks.back() + step) % kBlocks);
  }
  return blocks;
}

TEST(ReadStream, AgreesWithAPlainArrayAndLeavesNoPin) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const uint32_t buffers = 1 + random() % 300;
    Rig rig(RandomWalk(random), {.io_concurrency = seed % 9, .combine_blocks = 1 + seed % 7},
            buffers, seed % 2 == 0 ? Frames::kReal : Frames::kOnReuse);
    rig.interrupt = [&]() -> std::optional<Kind> {
      if (random() % 30 != 0) return std::nullopt;
      return random() % 2 == 0 ? Kind::kPause : Kind::kYield;
    };
    for (size_t at = 0; at < rig.blocks.size();) {
      BlockNumber got = rig.Take();
      for (int tries = 0; got == kInvalidBlock && tries < 20; ++tries) got = rig.Take();
      ASSERT_EQ(got, rig.blocks[at]);
      while (at < rig.blocks.size() && rig.blocks[at] == got) ++at;
      if (random() % 5 == 0) rig.stream.Resume();
      if (random() % 50 != 0) continue;
      random() % 2 == 0 ? rig.stream.Reset() : rig.stream.Rewind();
      rig.asked = at -= std::min<size_t>(at, random() % 30);
      rig.storage.cached.clear();
    }
    EXPECT_EQ(rig.Take(), kInvalidBlock);
    // Throws if any buffer is still pinned.
    for (BlockNumber block = 0; block < buffers; ++block) rig.pool.Pin(rig.pool.Claim({1, block}));
  }
}

}  // namespace
}  // namespace walahead
