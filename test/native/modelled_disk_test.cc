#include "model/modelled_disk.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "walahead/replay/analysis.h"

namespace walahead {
namespace {

constexpr double kLatency = 0.001;
constexpr double kSlack = 1e-6;

// One fork, on a device whose caps are out of reach unless a test lowers them.
class ModelledDiskTest : public testing::Test {
 protected:
  ModelledDisk& disk() {
    if (!disk_) {
      FileTable files;
      files.Intern({{1663, 5, 16384}, Fork::kMain});
      disk_.emplace(model_, files, FileSizes{2 * kBlocksPerFile}, ModelledDisk::Hooks{});
    }
    return *disk_;
  }

  void Read(BlockNumber first, uint32_t count = 1) {
    for (uint32_t i = 0; i < count; ++i) disk().Read({0, first + i}, nullptr);
  }

  void PrefetchSingly(BlockNumber first, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) disk().Prefetch({0, first + i, 1});
  }

  ReadAccount Account() { return disk().CloseAccounts().at(0); }
  ReadCount Wasted(WasteCause cause) { return Account().wasted_by[static_cast<size_t>(cause)]; }

  DiskModel model_{.device = {1e12, 1e15, kLatency}};

 private:
  std::optional<ModelledDisk> disk_;
};

TEST_F(ModelledDiskTest, ScatteredReadsCostOneLatencyEachAndOnlyOnce) {
  for (int pass = 0; pass < 2; ++pass) {
    for (BlockNumber block = 100; block <= 1000; block += 100) Read(block);
  }
  EXPECT_NEAR(disk().Now(), 10 * kLatency, kSlack);
  EXPECT_EQ(Account().total.reads, 10U);
  EXPECT_EQ(Account().total.blocks, 10U);
  EXPECT_EQ(Account().wasted().blocks, 0U);
}

TEST_F(ModelledDiskTest, ReadaheadDoublesUpToItsLimit) {
  // Windows of 2, 4, 8 and 16, and the mark on the last of those brings 16 more.
  Read(0, 15);
  EXPECT_EQ(Account().total.reads, 5U);
  EXPECT_EQ(Account().total.blocks, 46U);
  EXPECT_EQ(Wasted(WasteCause::kReadahead).blocks, 31U);
  EXPECT_EQ(Wasted(WasteCause::kReadahead).reads, 1U);
}

TEST_F(ModelledDiskTest, InterleavedStreamsAreBothReadAhead) {
  for (BlockNumber block = 0; block < 1600; ++block) {
    Read(10'000 + block);
    Read(50'000 + block);
  }
  EXPECT_LT(Account().total.reads, 2 * (1600 / 16 + 10));
}

// Linux 7.3 makes about a third of the requests on ext4 that it makes with data=journal, which has
// no large folios.
TEST(ReadaheadTest, LargeFoliosKeepItForAReaderThatSkipsBlocks) {
  const auto requests = [](bool large_folios) {
    FileTable files;
    files.Intern({{1663, 5, 16384}, Fork::kMain});
    ModelledDisk disk({.large_folios = large_folios}, files, FileSizes{kBlocksPerFile}, {});
    std::minstd_rand random;
    for (BlockNumber block = 0; block < 16'000; ++block) {
      if (random() % 10 < 4) disk.Read({0, block}, nullptr);
    }
    return disk.read_so_far().reads;
  };
  EXPECT_LT(requests(true), 1200U);
  EXPECT_GT(requests(false), 2500U);
}

TEST_F(ModelledDiskTest, PrefetchesDefeatReadahead) {
  PrefetchSingly(0, 16);
  for (BlockNumber block = 0; block < 1600; ++block) {
    PrefetchSingly(block + 16, 1);
    Read(block);
  }
  EXPECT_EQ(Account().total.reads, 1616U);
  EXPECT_NEAR(disk().Now(), 1600 / 17.0 * kLatency, kLatency);
}

TEST_F(ModelledDiskTest, RequestsEndAtCachedPagesTheRequestSizeAndFileEnds) {
  disk().Write({0, 10}, nullptr);
  disk().Prefetch({0, 0, 75});
  disk().Prefetch({0, kBlocksPerFile - 2, 4});
  disk().Prefetch({0, 2 * kBlocksPerFile - 1, 8});
  EXPECT_EQ(Account().total.reads, 3U + 2 + 1);
  EXPECT_EQ(Account().total.blocks, 74U + 4 + 1);
}

TEST_F(ModelledDiskTest, TheTighterCapBinds) {
  model_.device = {1000, 100 * kBlockSize * 32, 0};
  PrefetchSingly(0, 1000);
  EXPECT_NEAR(disk().drained(), 1, kSlack);
  disk().Prefetch({0, 5000, 32 * 1000});
  EXPECT_NEAR(disk().drained(), 11, 0.11);
  EXPECT_EQ(disk().Now(), 0);
}

TEST_F(ModelledDiskTest, AFullQueueHoldsUpThePrefetcher) {
  model_.device = {1000, 1e15, 0, 100};
  PrefetchSingly(0, 1000);
  EXPECT_NEAR(disk().Now(), 0.9, 0.001);
}

TEST_F(ModelledDiskTest, WritesAndTheFirstCommitWaitForQueuedReads) {
  model_.device = {1000, 1e15, 0};
  PrefetchSingly(0, 1000);
  disk().Write({0, 499}, nullptr);
  EXPECT_NEAR(disk().Now(), 0.5, kSlack);
  disk().TransactionEnded(700);
  EXPECT_NEAR(disk().Now(), 1.001, kSlack);
  disk().TransactionEnded(701);
  disk().TransactionEnded(40'000);
  EXPECT_EQ(disk().xact_reads(), 1U);
}

TEST_F(ModelledDiskTest, WasteHasItsCause) {
  PrefetchSingly(100, 6);
  disk().Replaced({0, 100}, true);
  disk().Replaced({0, 101}, false);
  Read(102);
  disk().Replaced({0, 102}, true);
  disk().Resize(0, 2 * kBlocksPerFile, 104);
  EXPECT_EQ(Wasted(WasteCause::kImage).reads, 1U);
  EXPECT_EQ(Wasted(WasteCause::kInit).reads, 1U);
  EXPECT_EQ(Wasted(WasteCause::kUnneeded).reads, 1U);
  EXPECT_EQ(Wasted(WasteCause::kDropped).reads, 2U);
  EXPECT_EQ(Account().wasted().reads, 5U);
}

TEST_F(ModelledDiskTest, ASmallCacheLosesItsOldestPages) {
  model_.cache_bytes = 100 * kBlockSize;
  PrefetchSingly(1000, 130);
  std::vector<uint8_t> resident(2);
  ASSERT_TRUE(disk().Resident({0, 1029, 2}, resident));
  EXPECT_EQ(resident, (std::vector<uint8_t>{0, 1}));
  EXPECT_EQ(Wasted(WasteCause::kEvicted).reads, 30U);
}

TEST(AnalysisTest, WalThatIsTooLongToKeepGivesTheSamePredictions) {
  const SourceOptions wal{.paths = {std::filesystem::path(WALAHEAD_FIXTURES) / "18" / "wal"}};
  std::vector<Scenario> scenarios;
  for (const char* policy : {"off", "window", "window-fpw", "hash", "merged"})
    scenarios.push_back({.policy = policy, .server = {.shared_buffers = 64}});
  Task task;
  const std::vector<Prediction> kept = Analysis(wal, task).Predict(scenarios);
  const std::vector<Prediction> streamed = Analysis(wal, task, 1000).Predict(scenarios);
  for (size_t i = 0; i < scenarios.size(); ++i) {
    EXPECT_GT(kept[i].account.total.reads, 0U);
    EXPECT_EQ(kept[i].counters[Outcome::kPrefetch], streamed[i].counters[Outcome::kPrefetch]);
    EXPECT_EQ(kept[i].reads_along_wal, streamed[i].reads_along_wal);
    EXPECT_EQ(kept[i].seconds, streamed[i].seconds);
  }
}

}  // namespace
}  // namespace walahead
