// Each kind of thread in the core at its real work. `npm run test:sanitized` runs this under
// ThreadSanitizer; the results must also equal those of one thread.
#include <gtest/gtest.h>

#include "fixtures.h"
#include "replay/analysis.h"
#include "replay/replay.h"

namespace walahead {
namespace {

std::vector<Lsn> RecordsWith(unsigned threads) {
  Task task;
  SourceOptions options = Fixture(18);
  options.threads = threads;
  options.detail = Detail::kImages;
  std::vector<Lsn> positions;
  ForEachBatch(*OpenSource(options, task), task, "", [&](const BatchPtr& batch) {
    for (const Record& record : batch->records) positions.push_back(record.lsn);
  });
  return positions;
}

TEST(ThreadsTest, DecodingThreadsGiveTheRecordsOfOne) {
  const std::vector<Lsn> expected = RecordsWith(0);
  ASSERT_GT(expected.size(), 1000U);
  for (const unsigned threads : {1, 2, 4}) EXPECT_EQ(RecordsWith(threads), expected);
}

TEST(ThreadsTest, ThePipelineAndThePreadPoolLeaveThePagesOfOneThread) {
  const auto digest = [](bool threaded, const std::string& policy) {
    Task task;
    ReplayOptions options{.wal = Fixture(18)};
    options.scratch.parent = std::filesystem::temp_directory_path();
    options.server.shared_buffers = 64;
    options.pipeline = threaded;
    options.engine = threaded ? EngineKind::kPread : EngineKind::kFadvise;
    return Replay(options, task).Run(policy, NamedPolicy(policy)).digest;
  };
  const uint64_t expected = digest(false, "off");
  for (const char* policy : {"window", "merged"}) EXPECT_EQ(digest(true, policy), expected);
}

TEST(ThreadsTest, ScenariosSideBySidePredictWhatEachDoesAlone) {
  Task task;
  const Analysis analysis(Fixture(18), task);
  const std::vector<Scenario> scenarios{
      {.policy = "off"}, {.policy = "window"}, {.policy = "merged"}};
  const std::vector<Prediction> together = analysis.Predict(scenarios);
  for (size_t i = 0; i < scenarios.size(); ++i) {
    EXPECT_EQ(together[i].seconds, analysis.Predict({&scenarios[i], 1}).front().seconds);
  }
}

}  // namespace
}  // namespace walahead
