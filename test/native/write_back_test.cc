#include "model/write_back.h"

#include <gtest/gtest.h>

namespace walahead {
namespace {

constexpr double kIops = 1000;
constexpr uint32_t kCacheBlocks = 100'000;
constexpr uint32_t kRequestBlocks = 32;

class WriteBackTest : public testing::Test {
 protected:
  // Returns when the writer may go on.
  double Dirty(BlockNumber first, uint32_t count, uint32_t stride = 1) {
    double now = 0;
    for (uint32_t i = 0; i < count; ++i) now = pages_.Dirty({0, first + i * stride}, now);
    return now;
  }

  DiskQueue queue_{{kIops, 1e15, 0}};
  WriteBack pages_{queue_, kCacheBlocks, kRequestBlocks};
};

TEST_F(WriteBackTest, NeighboursShareARequestAndAPageIsWrittenOnce) {
  Dirty(50, 100);
  Dirty(50, 100);
  Dirty(1000, 10, 2);
  Dirty(kBlocksPerFile - 2, 4);
  EXPECT_NEAR(pages_.Sync(0), (4 + 10 + 2) / kIops, 1e-9);
  EXPECT_EQ(pages_.all().blocks, 114U);
  EXPECT_EQ(pages_.long_runs().blocks, 96U);
}

TEST_F(WriteBackTest, DroppedPagesAreNeverWritten) {
  Dirty(0, 200);
  pages_.Forget({0, 70, 1000});
  pages_.Sync(0);
  EXPECT_EQ(pages_.all().blocks, 70U);
}

TEST_F(WriteBackTest, OldPagesAreWrittenUnasked) {
  Dirty(0, 100, 2);
  pages_.RunUntil(29);
  EXPECT_EQ(pages_.all().writes, 0U);
  pages_.RunUntil(31);
  EXPECT_EQ(pages_.all().writes, 100U);
}

TEST_F(WriteBackTest, TooManyDirtyPagesHoldTheWriterUp) {
  constexpr uint32_t kLimit = kCacheBlocks / 5;
  EXPECT_NEAR(Dirty(0, kLimit + 5000, 2), 5000 / kIops, 0.1);
}

TEST_F(WriteBackTest, AReadWaitsBehindWrites) {
  Dirty(0, 500, 2);
  pages_.Start({0, 0, 1000}, 0);
  EXPECT_NEAR(queue_.Submit(0, {1, 0, 1}).completed, 501 / kIops, 1e-9);
}

TEST(DiskQueueTest, OnlyTheFirstTouchOfASnapshotsChunkWaits) {
  DiskQueue queue({.iops = 1e12, .latency_seconds = 0, .first_touch_seconds = 1});
  EXPECT_NEAR(queue.Submit(0, {0, 0, 1}).completed, 1, 1e-3);
  EXPECT_NEAR(queue.Submit(5, {0, 1, 1}).completed, 5, 1e-3);
  EXPECT_NEAR(queue.Submit(6, {0, kSnapshotChunkBlocks, 1}).completed, 7, 1e-3);
}

}  // namespace
}  // namespace walahead
