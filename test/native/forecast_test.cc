#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "replay/wal_sampler.h"
#include "storage/io_caps.h"
#include "wal/recovery_end.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// Work is counted in records.
class WalSamplerTest : public testing::Test {
 protected:
  std::vector<Stretch> Sample(double seconds) {
    WalSampler sampler(reader_, [](const BatchPtr& batch) {
      return Work{.cpu_seconds = static_cast<double>(batch->records.size())};
    });
    sampler.SkipTo(start_);
    sampler.Sample(end_, MonotonicSeconds() + seconds);
    return sampler.TakeStretches();
  }

  void ExpectNoGaps(const std::vector<Stretch>& stretches) const {
    Lsn at = start_;
    for (const Stretch& each : stretches) EXPECT_EQ(std::exchange(at, each.end), each.start);
    EXPECT_EQ(at, end_);
  }

  Task task_;
  WalReader reader_{
      {.paths = {fs::path(WALAHEAD_FIXTURES) / "18" / "wal"}, .tail = true}, nullptr, task_};
  const Lsn start_ = reader_.Next()->records.front().lsn;
  const Lsn end_ = FindEndOfWal(reader_, start_).lsn;
};

TEST_F(WalSamplerTest, WithTimeEnoughItCountsEveryRecord) {
  const std::vector<Stretch> stretches = Sample(3600);
  ExpectNoGaps(stretches);
  double left = 0;
  for (const Stretch& each : stretches) left += each.work.cpu_seconds;
  reader_.SkipTo(start_);
  while (const BatchPtr batch = reader_.Next()) left -= static_cast<double>(batch->records.size());
  EXPECT_EQ(left, 0);
  EXPECT_EQ(reader_.end().lsn, end_);
}

TEST_F(WalSamplerTest, WithNoTimeOneSampleStandsForTheRest) {
  const std::vector<Stretch> stretches = Sample(0);
  ExpectNoGaps(stretches);
  ASSERT_EQ(stretches.size(), 2U);
  EXPECT_TRUE(stretches[1].guessed);
  EXPECT_DOUBLE_EQ(stretches[1].work.cpu_seconds / stretches[1].length(),
                   stretches[0].work.cpu_seconds / stretches[0].length());
}

TEST(IoCapsTest, TheTightestCgroupAboveAProcessCounts) {
  const std::string root = testing::TempDir() + "/walahead-caps-" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const char* text) {
    fs::create_directories(fs::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  };
  write("/proc/7/cgroup", "0::/pod/box");
  write("/proc/self/mountinfo", "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw");
  write("/cg/pod/io.max", "8:16 riops=1\n8:0 rbps=max wbps=4096 riops=500 wiops=max");
  write("/cg/pod/box/io.max", "8:0 rbps=max wbps=1024 riops=900 wiops=max");
  const IoCaps caps = ReadIoCaps("8:0", "7", root);
  fs::remove_all(root);
  EXPECT_EQ(caps.reads, 500);
  EXPECT_EQ(caps.write_bytes, 1024);
  EXPECT_FALSE(caps.read_bytes || caps.writes);
}

}  // namespace
}  // namespace walahead
