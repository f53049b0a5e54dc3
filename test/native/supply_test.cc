// What Supply does in each situation, one row of a table at a time.
#include <gtest/gtest.h>

#include "supply_rig.h"

namespace walahead::test {
namespace {

using End = Recovered::End;

struct Row {
  const char* what;
  ArchiveSpec archive;
  ServerSpec server;
  End end;
  // The last segment that is replayed: through Supply, and with the plain command.
  uint32_t last;
  uint32_t plain_last;
  // Part of a line of the log. Empty if the log is.
  const char* says = "";
};

TEST(Supply, EndsEachRecoveryAsItShould) {
  const ServerSpec standby{.is_standby = true};
  const Row rows[] = {
      {"a healthy archive", {}, {}, End::kOpened, 20, 20},
      {"an outage", {.down_from = 1.5, .down_until = 200}, {}, End::kOpened, 20, 7, "is down"},
      {"an outage without end", {.down_from = 0.55}, {}, End::kStopped, 3, 3, "is down"},
      {"an archive that never answers",
       {.down_from = 0},
       {.own_until = 4},
       End::kStopped,
       0,
       4,
       "no segment at all"},
      {"a quota", {.quota = 12}, {}, End::kOpened, 20, 20, "is down or refusing"},
      {"a quota, in a promotion",
       {.quota = 12},
       standby,
       End::kOpened,
       20,
       20,
       "is down or refusing"},
      {"a promotion with no archive",
       {.down_from = 0},
       {.is_standby = true, .own_until = 4},
       End::kOpened,
       4,
       4},
      {"a gap", {.missing = {9}}, {}, End::kStoppedAtGap, 8, 8, "09 is missing"},
      {"a gap beyond the window",
       {.last = 60, .missing = {9, 10, 11, 12, 13, 14, 15, 16}},
       {.jobs = 1},
       End::kStoppedAtGap,
       8,
       8,
       "later segment 000000010000000000000011"},
      {"a gap that pg_wal fills", {.missing = {4}}, {.own_until = 4}, End::kOpened, 20, 20},
      {"a gap after the target", {.missing = {9}}, {.target = 8}, End::kOpened, 8, 8},
      {"a gap before a standby", {.missing = {9}}, standby, End::kOpened, 8, 8},
      {"an error of another status",
       {.absent_status = 74, .erring = 20},
       {},
       End::kStopped,
       19,
       19,
       "not how this archive says"},
      {"a death in mid-write",
       {.erring = 20, .errs_in_mid_write = true},
       {},
       End::kStopped,
       19,
       19,
       "not how this archive says"},
      {"a last segment that is partial", {.unfinished = 20}, {}, End::kOpened, 20, 20},
      {"a partial segment before others",
       {.unfinished = 9},
       {},
       End::kStoppedAtGap,
       8,
       9,
       "does not end there"},
      {"a segment that is still growing",
       {.growing = 9, .grown_at = 5},
       {.replay_seconds = 1},
       End::kOpened,
       20,
       20},
      {"WAL taken out in a pause",
       {},
       {.pause_after = 6, .changed_from = 9, .change_removes = true},
       End::kOpened,
       8,
       8},
      {"a command that uses up its file", {.uses_up = true}, {}, End::kOpened, 20, 20, "only once"},
      {"a command that needs pg_wal",
       {.needs_callers_folder = true},
       {},
       End::kOpened,
       20,
       20,
       "only when it is run for the server"},
      {"memory for two fetches", {}, {.memory = 2}, End::kOpened, 20, 20},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(row.what);
    const Recovered ours = Recover(row.archive, row.server);
    EXPECT_EQ(ours.end, row.end);
    EXPECT_EQ(ours.last, row.last);
    EXPECT_EQ(RecoverPlainly(row.archive, row.server).last, row.plain_last);
    EXPECT_EQ(ours.faults, std::vector<std::string>());
    const std::string log = testing::PrintToString(ours.log);
    EXPECT_TRUE(*row.says == '\0' ? ours.log.empty() : log.find(row.says) != log.npos) << log;
  }
}

TEST(Supply, ProvesBothEndsInFewRuns) {
  const Recovered ours = Recover({.last = 4}, {.jobs = 2});
  const std::vector<std::string> expected = {
      // No newer timeline, with the first segment as the control; so that comes twice.
      "own history", "ours 3", "own history", "ours 3",
      // Fetching ahead meets the end. The probes follow, and a control.
      "ours 4", "ours 5", "ours 6", "ours 7", "own 5", "ours 9", "ours 13", "ours 21", "ours 37",
      "ours 69", "ours 4",
      // The server's own run, alone; again with a control; and its look for a new timeline.
      "own 5", "own 5", "ours 4", "own history"};
  EXPECT_EQ(ours.runs, expected);
}

TEST(Supply, ReachesTheEndOfAnArchiveThatIsBeingWritten) {
  const Recovered ours =
      Recover({.last = 1000, .fetch_seconds = 1, .seconds_apart = 7}, {.jobs = 2});
  EXPECT_EQ(ours.end, End::kOpened);
  EXPECT_LT(ours.last, 30U);
}

TEST(Supply, KeepsWhatACommandMovesThoughItCopiesTheRest) {
  for (const ServerSpec& server :
       {ServerSpec{.target = 10}, ServerSpec{.pause_after = 8, .changed_from = 99}, ServerSpec{}}) {
    const Recovered ours = Recover({.unfinished = 20, .moves_from = 15}, server);
    EXPECT_EQ(ours.end, End::kOpened);
    EXPECT_EQ(ours.last, server.target != 0 ? server.target : 20);
    EXPECT_EQ(ours.faults, std::vector<std::string>());
  }
}

TEST(Supply, WaitsNoLongerThanItIsTold) {
  EXPECT_NEAR(Recover({.down_from = 0.55}, {}).seconds, 600, 5);
  EXPECT_NEAR(Recover({.down_from = 0.55}, {.max_wait_seconds = 20}).seconds, 20, 5);
  // A proof that meets no obstacle is not cut short.
  EXPECT_EQ(Recover({}, {.max_wait_seconds = 0}).end, End::kOpened);
}

TEST(Supply, HoldsUpAPromotionOnlyWhileItsOwnFetchesMayBeToBlame) {
  const Recovered ours = Recover({.last = 500, .down_from = 2}, {.is_standby = true});
  EXPECT_EQ(ours.end, End::kOpened);
  EXPECT_LT(ours.seconds, 40);
}

TEST(Pace, FollowsWhatAFinishedFetchCost) {
  const auto jobs_after = [](FetchOutcome cost, uint64_t memory_bytes = UINT64_MAX) {
    Pace pace(32, 2, 16 << 20, 0);
    EXPECT_EQ(pace.Jobs(memory_bytes), 1U);
    cost.kind = FetchOutcome::Kind::kWhole;
    pace.Finished(cost, 1);
    return pace.Jobs(memory_bytes);
  };
  EXPECT_EQ(jobs_after({.seconds = 1, .cpu_seconds = 0.01}), 32U);
  EXPECT_EQ(jobs_after({.seconds = 1, .cpu_seconds = 0.2}), 10U);
  EXPECT_EQ(jobs_after({.seconds = 1, .cpu_seconds = 1}), 2U);
  EXPECT_EQ(jobs_after({.seconds = 1, .memory_bytes = 60 << 20}, 200 << 20), 3U);
  EXPECT_EQ(jobs_after({.seconds = 1, .memory_bytes = 60 << 20}, 20 << 20), 1U);
}

TEST(CommandTrial, TellsAQueueFromATemporaryFile) {
  const auto has_queue = [](std::initializer_list<double> written) {
    CommandTrial trial(true, false);
    for (const double segments : written) trial.Wrote(segments);
    return trial.may_have_own_queue();
  };
  EXPECT_FALSE(has_queue({1, 1}));
  EXPECT_TRUE(has_queue({2, 2}));
  EXPECT_FALSE(has_queue({2, 2, 2, 2}));
  EXPECT_TRUE(has_queue({3, 3, 0, 0}));
}

}  // namespace
}  // namespace walahead::test
