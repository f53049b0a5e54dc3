// What is read from a server's evidence, and from recordings of real recoveries.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "fixtures.h"
#include "recording.h"

namespace walahead {
namespace {

using enum Cause;

TEST(StartupTitleTest, GivesTheSegmentAndWhatItWaitsFor) {
  const std::string name = "0000000200000001000000A7";
  for (const auto& [title, awaits_segment, awaits_query] :
       std::vector<std::tuple<std::string, bool, bool>>{
           {"postgres: startup recovering " + name, false, false},
           {"postgres: startup   recovering " + name, false, false},
           {"postgres: 13/main: startup waiting for " + name, true, false},
           {"postgres: a: b: startup recovering " + name + " waiting", false, true}}) {
    const StartupTitle parsed = StartupTitle::Parse(title).value();
    EXPECT_EQ(parsed.segment, SegmentId::Parse(name)) << title;
    EXPECT_EQ(parsed.awaits_segment, awaits_segment) << title;
    EXPECT_EQ(parsed.awaits_query, awaits_query) << title;
  }
  EXPECT_FALSE(StartupTitle::Parse("postgres: startup").value().segment);
  for (const char* other :
       {"postgres: archiver last was 0000000200000001000000A7",
        "postgres: startup postgres [local] idle", "postgres: startup: checkpointer"}) {
    EXPECT_FALSE(StartupTitle::Parse(other)) << other;
  }
}

TEST(CauseTest, FollowsFromTheEvidence) {
  const SystemCall other;
  const SystemCall write{SystemCall::Kind::kWrite};
  const StartupTitle awaits{.awaits_segment = true};
  const Evidence::Standby unseen{.has_primary = true};
  const Evidence::Standby streaming{.is_streaming = true, .has_primary = true};
  const Evidence::Standby trailing{.is_streaming = true, .trails = true, .has_primary = true};
  const std::pair<Evidence, Cause> cases[] = {
      {{.state = 'D', .sql = {{"IO/DataFileRead"}}}, kReads},
      {{.state = 'R', .sql = {{"IO/DataFileRead"}}}, kCpu},
      {{.sql = {{"IO/SlruRead"}}}, kOtherReads},
      {{.sql = {{"IO/SLRURead"}}}, kOtherReads},
      {{.sql = {{"IO/CopyFileRead"}}}, kOtherReads},
      {{.sql = {{"IO/TwophaseFileRead"}}}, kOtherReads},
      {{.sql = {{"IO/DataFileFlush"}}}, kWrites},
      {{.sql = {{"IO/WalRead"}}}, kWalReads},
      {{.sql = {{"IPC/RestoreCommand"}}}, kArchive},
      {{.sql = {{""}}}, kCpu},
      {{.sql = SqlWait()}, kUnknown},
      {{.state = 'D', .call = write, .file = FileKind::kRelation}, kWrites},
      {{.state = 'D', .call = write, .file = FileKind::kWal}, kArchive},
      {{.state = 'D', .call = other, .kernel_function = "balance_dirty_pages"}, kWrites},
      {{.state = 'D', .call = other, .kernel_function = "folio_wait_bit_common"}, kReads},
      {{.state = 'S', .call = other, .title = awaits}, kArchive},
      {{.state = 'S', .call = other, .title = awaits, .standby = unseen}, kUnknown},
      {{.state = 'S', .call = other, .standby = trailing, .is_behind = false}, kStream},
      {{.state = 'S', .call = other, .standby = streaming, .is_behind = true, .sql = SqlWait()},
       kUnknown},
      // Yama hides the call.
      {{.state = 'D', .kernel_function = "folio_wait_bit_common"}, kUnknown},
      {{.state = 'D', .kernel_function = "balance_dirty_pages"}, kWrites},
      {{.state = 'S'}, kUnknown},
      {{.state = 'S', .standby = unseen, .is_behind = true}, kUnknown},
      {{.state = 't'}, kFrozen},
      {{}, kUnknown},
  };
  for (const auto& each : cases)
    EXPECT_EQ(CauseName(CauseOf(each.first)), CauseName(each.second)) << "case " << &each - cases;
}

// `status` sums work up, and `analyze` sends it through the queue. They must agree.
TEST(DeviceFiguresTest, SumsUpWhatTheQueueDoesRequestByRequest) {
  constexpr uint32_t kRequests = 50'000;
  for (const DeviceFigures& device : {kSlowDisk, kUsualDisk, kFastDisk}) {
    for (const uint32_t blocks : {1, 32}) {
      for (const uint32_t in_flight : {1, 16, 256}) {
        DiskQueue queue(device);
        std::vector<double> free_at(in_flight);
        for (uint32_t i = 0; i < kRequests; ++i) {
          double& slot = free_at[i % in_flight];
          slot = queue.Submit(slot, {0, i * blocks, blocks}).completed;
        }
        const double summed =
            device.SecondsFor(kRequests, double{kRequests} * blocks * kBlockSize, in_flight);
        // The queue allows a first burst of a tenth of a second.
        EXPECT_NEAR(queue.drained(), summed, 0.1 + summed / 50)
            << device.iops << " " << blocks << " " << in_flight;
      }
    }
  }
}

struct Answer {
  Progress progress;
  // Of the whole recovery.
  double share_done;
  double seconds_left;
};

// What `status --watch` would have said at each look.
std::vector<Answer> AnswersDuring(const std::string& name) {
  const TemporaryFolder folder(TemporaryRoot(), "walahead-test-");
  Unpack(WALAHEAD_FIXTURES "/recoveries/" + name + ".txt.gz", folder.path() + "/looks");
  std::ifstream file(folder.path() + "/looks");
  std::vector<Look> looks;
  for (std::string line; std::getline(file, line);) {
    std::istringstream numbers(line);
    Transfer(Parser{numbers}, looks.emplace_back());
  }
  const double began = looks.front().server.at;
  const double opened = looks.back().server.at;
  looks.pop_back();

  std::vector<Answer> answers;
  SpeedLearner learner;
  Outlook outlook{.sees_archive = true};
  SampleWindow samples;
  Phase phase = Phase::kRedo;
  for (auto& [server, settings, sample, forecast] : looks) {
    if (std::exchange(phase, server.phase) != server.phase) samples = {};
    samples.Add(sample);
    server.activity.samples = samples;
    server.settings = std::make_shared<RecoverySettings>(settings);
    if (forecast) outlook = {server.at, server.position, forecast, {}, {}, true};
    learner.Learn(server, outlook.forecast.value());
    answers.push_back({ProgressOf(server, outlook, learner), (server.at - began) / (opened - began),
                       opened - server.at});
  }
  return answers;
}

class RecordingTest : public testing::TestWithParam<Cause> {};

TEST_P(RecordingTest, NamesTheCauseAndForetellsTheEnd) {
  int judged = 0;
  int named = 0;
  int foretold = 0;
  for (const auto& [progress, share_done, left] :
       AnswersDuring(std::string(CauseName(GetParam())))) {
    if (share_done < 0.25 || share_done > 0.75) continue;
    ++judged;
    named += progress.cause == GetParam();
    foretold +=
        progress.eta_seconds && std::abs(*progress.eta_seconds - left) < std::max(left / 4, 1.0);
  }
  ASSERT_GT(judged, 10);
  EXPECT_GE(named, judged * 0.9);
  EXPECT_GE(foretold, judged * 0.9);
}

INSTANTIATE_TEST_SUITE_P(Recoveries, RecordingTest,
                         testing::Values(kReads, kCpu, kBufferScans, kArchive));

}  // namespace
}  // namespace walahead
