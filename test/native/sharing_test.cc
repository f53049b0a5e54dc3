// Who makes which chunk, and when a helper stands aside: the decisions, without the threads.
#include <gtest/gtest.h>
#include <sched.h>

#include "base/core_contest.h"
#include "wal/chunk_schedule.h"
#include "walahead/base/cores.h"

namespace walahead {
namespace {

using Role = ChunkSchedule::Role;

constexpr uint32_t kSegment = 16U << 20;

// Opens the claim's segment if need be, and finishes the claim.
Lsn Finish(const std::optional<ChunkSchedule::Claim>& claim, Codec codec) {
  ChunkSchedule::Segment& segment = *claim.value().segment;
  if (!segment.opened) segment.Open({std::make_shared<InputFile>(File::Open("/dev/null"), codec)});
  segment.held = false;
  return claim.value().start;
}

TEST(ChunkSchedule, PlainChunksGoInOrderToWhoeverAsksAsFarAsTheReach) {
  ChunkSchedule schedule(kSegment, 1);
  schedule.MoveTo(kSegment - kWalPageSize + 40);
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kReader), Codec::kNone), kSegment - kWalPageSize);
  Lsn next = kSegment;
  for (; const auto claim = schedule.ClaimNext(Role::kHelper); next += kChunkSize)
    ASSERT_EQ(Finish(claim, Codec::kNone), next);
  EXPECT_EQ(next, kSegment + 16 * kChunkSize);

  schedule.MoveTo(kSegment + kChunkSize);
  EXPECT_EQ(Finish(schedule.ClaimAgain(), Codec::kNone), kSegment + kChunkSize);
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kReader), Codec::kNone), next);
}

TEST(ChunkSchedule, ACompressedSegmentHasOneHolderAndTheFirstIsTheReaders) {
  ChunkSchedule schedule(kSegment, 1);
  schedule.MoveTo(0);
  Finish(schedule.ClaimNext(Role::kReader), Codec::kGzip);
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kHelper), Codec::kGzip), kSegment);
  const auto in_hand = schedule.ClaimNext(Role::kHelper);

  schedule.MoveTo(kSegment + kChunkSize);
  EXPECT_FALSE(schedule.ClaimAgain());
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kReader), Codec::kGzip), 2 * kSegment);
  EXPECT_EQ(Finish(in_hand, Codec::kGzip), kSegment + kChunkSize);
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kHelper), Codec::kGzip), 2 * kSegment + kChunkSize);
  EXPECT_EQ(Finish(schedule.ClaimNext(Role::kReader), Codec::kGzip), kSegment + 2 * kChunkSize);
}

TEST(ChunkSchedule, AHelperExpandsASegmentThatIsTooLargeToGetAheadOf) {
  ChunkSchedule schedule(1U << 30, 1);
  schedule.MoveTo(0);
  Finish(schedule.ClaimNext(Role::kReader), Codec::kGzip);
  EXPECT_EQ(schedule.ClaimNext(Role::kHelper).value().start, kChunkSize);
  EXPECT_FALSE(schedule.ClaimNext(Role::kReader));
}

class CoreContestTest : public testing::Test {
 protected:
  CoreContestTest() { contest_.Enter(usage_); }

  // A millisecond of work, during which the thread was also off its core for `away` seconds.
  double Work(double away, bool slept = false) {
    usage_.seconds += 0.001 + away;
    usage_.cpu_seconds += 0.001;
    usage_.sleeps += slept ? 1 : 0;
    const double rest = contest_.RestSeconds(usage_);
    usage_.seconds += rest;
    usage_.sleeps += rest > 0 ? 1 : 0;
    return rest;
  }

  ThreadUsage usage_{100, 0, 0};
  CoreContest contest_;
};

TEST_F(CoreContestTest, InterruptsAndWaitsForTheDiskAreNoRivals) {
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(Work(0.0001) + Work(0.05, true), 0);
}

TEST_F(CoreContestTest, RestsGrowWhileARivalStaysAndAreShortAgainOnceItHasGone) {
  for (const double expected : {0.02, 0.16, 1.0, 1.0}) {
    EXPECT_EQ(Work(0), 0);
    EXPECT_DOUBLE_EQ(Work(0.003), expected);
  }
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(Work(0), 0);
  EXPECT_DOUBLE_EQ(Work(0.003), 0.02);
}

TEST(Cores, LeavingOneKeepsTheAffinity) {
  cpu_set_t before;
  cpu_set_t after;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  LeaveCore(sched_getcpu());
  ASSERT_EQ(sched_getaffinity(0, sizeof after, &after), 0);
  EXPECT_TRUE(CPU_EQUAL(&before, &after));
}

}  // namespace
}  // namespace walahead
