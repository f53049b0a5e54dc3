// ClusterReadAhead over a stand-in data directory: a real pg_control and real WAL, beside sparse
// relation files. The expected pages are worked out from the WAL's effects alone.
#include "planner/cluster_read_ahead.h"

#include <gtest/gtest.h>

#include <map>

#include "fixtures.h"
#include "storage/cache_control.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kAmpleCache = uint64_t{1} << 30;

class ClusterReadAheadTest : public testing::Test {
 protected:
  using Page = std::pair<RelationFork, BlockNumber>;

  struct FirstUse {
    Lsn lsn;
    bool reads;
  };

  void SetUp() override {
    Unpack(FixtureFolder(18) + "/pg_control.gz", folder_.path() + "/global/pg_control");
    for (const auto& entry : fs::directory_iterator(FixtureFolder(18) + "/wal")) {
      segments_.push_back(folder_.path() / fs::path("pg_wal") / entry.path().stem());
      Unpack(entry.path(), segments_.back());
    }
    std::ranges::sort(segments_);
    pgdata_.emplace(folder_.path());
    redo_ = pgdata_->redo_point().lsn;

    const auto source = OpenSource({.paths = {folder_.path()}}, task_);
    ForEachBatch(*source, task_, "", [&](const BatchPtr& batch) {
      for (const Record& record : batch->records) {
        for (const Effect& effect : batch->EffectsOf(record)) {
          if (!effect.touches_page()) continue;
          const bool reads =
              effect.kind != EffectKind::kRestore && effect.kind != EffectKind::kInit;
          uses_.try_emplace({{effect.relation, effect.fork}, effect.block},
                            FirstUse{record.lsn, reads});
        }
      }
    });
    end_ = source->end().lsn;
    for (const auto& [page, use] : uses_) {
      const fs::path path = pgdata_->PathOf(page.first);
      fs::create_directories(path.parent_path());
      File::Open(path, O_WRONLY | O_CREAT).Truncate((page.second + uint64_t{1}) * kBlockSize);
    }
  }

  ClusterReadAhead Open(bool wal_is_final = false, uint64_t cache = kAmpleCache) {
    return {{.wal = {.paths = {folder_.path()}, .pgdata = folder_.path()},
             .planner = {.iops = 500, .bytes_per_second = 125 << 20},
             .max_cache_bytes = cache,
             .wal_is_final = wal_is_final},
            task_};
  }

  static void StepUntilIdle(ClusterReadAhead& read_ahead, Lsn position) {
    while (!read_ahead.Step(position)) continue;
  }

  // Pages whose first use is a read, in the WAL from `from` up to `to`.
  std::vector<Page> Needed(Lsn from, Lsn to) const {
    std::vector<Page> pages;
    for (const auto& [page, use] : uses_) {
      if (use.reads && use.lsn >= from && use.lsn < to) pages.push_back(page);
    }
    return pages;
  }

  size_t Cached(const std::vector<Page>& pages) {
    std::vector<FileRange> ranges;
    for (const auto& [fork, block] : pages)
      ranges.push_back({pgdata_->PathOf(fork), block * kBlockSize, kBlockSize});
    return std::ranges::count_if(
        ControlCache(CacheAction::kStatus, ranges, task_),
        [](const CacheOutcome& each) { return each.after->bytes == kBlockSize; });
  }

  static uint64_t Warmed(const ClusterReadAhead& read_ahead) {
    return read_ahead.planner().counters()[Outcome::kPrefetch];
  }

  Task task_;
  // /tmp is often in memory, where a hole is never cached.
  const TemporaryFolder folder_{"/var/tmp", "walahead-test-"};
  std::optional<DataDirectory> pgdata_;
  std::vector<fs::path> segments_;
  std::map<Page, FirstUse> uses_;
  Lsn redo_ = 0;
  Lsn end_ = 0;
};

TEST_F(ClusterReadAheadTest, CachesEveryPageThatRedoWillReadInFewerRequests) {
  const std::vector<Page> needed = Needed(redo_, end_);
  ASSERT_GT(needed.size(), 100U);
  ASSERT_EQ(Cached(needed), 0U);
  ClusterReadAhead read_ahead = Open();
  StepUntilIdle(read_ahead, redo_);
  EXPECT_EQ(read_ahead.scout().scanned(), end_);
  EXPECT_EQ(Cached(needed), needed.size());
  EXPECT_EQ(Warmed(read_ahead), needed.size());
  EXPECT_LT(read_ahead.planner().reads(), needed.size() / 2);
}

TEST_F(ClusterReadAheadTest, StopsAtTheMemoryBoundUntilReplayMoves) {
  constexpr uint64_t kBlocks = 30;
  ClusterReadAhead read_ahead = Open(false, kBlocks * kBlockSize);
  const Lsn last_segment = AlignDown(end_, pgdata_->control().segment_size);
  StepUntilIdle(read_ahead, last_segment);
  EXPECT_TRUE(read_ahead.planner().window().full());
  EXPECT_GT(read_ahead.planner().read_bytes(), 0U);
  EXPECT_LE(Cached(Needed(0, end_)), kBlocks);
  const uint64_t before = Warmed(read_ahead);
  StepUntilIdle(read_ahead, read_ahead.planner().first_pending().value());
  EXPECT_GT(Warmed(read_ahead), before);
}

TEST_F(ClusterReadAheadTest, TakesUpWalThatArrivesLater) {
  const fs::path aside = folder_.path() + "/aside";
  fs::rename(segments_[1], aside);
  ClusterReadAhead read_ahead = Open();
  StepUntilIdle(read_ahead, redo_);
  EXPECT_EQ(read_ahead.scout().end()->reason, EndReason::kNoSegment);
  fs::rename(aside, segments_[1]);
  StepUntilIdle(read_ahead, redo_);
  EXPECT_EQ(read_ahead.scout().scanned(), end_);
  EXPECT_EQ(Cached(Needed(redo_, end_)), Needed(redo_, end_).size());
}

TEST_F(ClusterReadAheadTest, JumpsOverWalThatReplayHasPassedAndRemoved) {
  fs::remove(segments_[1]);
  ClusterReadAhead read_ahead = Open();
  StepUntilIdle(read_ahead, redo_);
  const uint32_t size = pgdata_->control().segment_size;
  const Lsn third = AlignDown(redo_, size) + 2 * Lsn{size};
  ASSERT_LT(read_ahead.scout().scanned(), third);
  StepUntilIdle(read_ahead, third);
  EXPECT_EQ(read_ahead.scout().scanned(), end_);
}

TEST_F(ClusterReadAheadTest, TakesAMissingSegmentForTheEndOnlyIfItSeesTheArchive) {
  fs::remove(segments_.back());
  const auto written = [&](const std::vector<std::string>& paths) {
    ClusterReadAhead read_ahead({.wal = {.paths = paths, .pgdata = folder_.path()},
                                 .planner = {.shared_buffers = 16},
                                 .max_cache_bytes = kAmpleCache},
                                task_);
    StepUntilIdle(read_ahead, redo_);
    const Lsn end = read_ahead.scout().scanned();
    while (!read_ahead.Step(end, {.syncs_at_end = true})) continue;
    return read_ahead.planner().written_blocks();
  };
  const TemporaryFolder archive("/var/tmp", "walahead-test-");
  EXPECT_EQ(written({folder_.path()}), 0U);
  EXPECT_GT(written({archive.path(), folder_.path()}), 0U);
}

TEST_F(ClusterReadAheadTest, AGapInFinalWalIsAnError) {
  fs::remove(segments_[1]);
  ClusterReadAhead read_ahead = Open(true);
  EXPECT_THROW(StepUntilIdle(read_ahead, redo_), Error);
}

TEST_F(ClusterReadAheadTest, HoldsNoFileOfTheClusterWhenIdle) {
  ClusterReadAhead read_ahead = Open();
  StepUntilIdle(read_ahead, redo_);
  for (const auto& descriptor : fs::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    const std::string path = fs::read_symlink(descriptor, ignored);
    EXPECT_FALSE(path.starts_with(folder_.path()) && !path.ends_with(".lock")) << path;
  }
}

}  // namespace
}  // namespace walahead
