// Each kind of thread in the core at its real work. `npm run test:sanitized` runs this under
// ThreadSanitizer; the results must also equal those of one thread.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <set>

#include "fixtures.h"
#include "walahead/replay/analysis.h"
#include "walahead/replay/replay.h"

namespace walahead {
namespace {

// A copy of a fixture's WAL in which every `period`th segment is not compressed.
class PartlyUnpacked {
 public:
  explicit PartlyUnpacked(size_t period) {
    const std::filesystem::directory_iterator listing(FixtureFolder(18) + "/wal");
    size_t count = 0;
    for (const auto& path : std::set<std::filesystem::path>(begin(listing), end(listing))) {
      if (count++ % period == 0) {
        Unpack(path, std::filesystem::path(folder_.path()) / path.stem());
      } else {
        std::filesystem::copy(path, folder_.path());
      }
    }
  }

  SourceOptions options() const { return {.paths = {folder_.path()}, .detail = Detail::kImages}; }

 private:
  TemporaryFolder folder_{std::filesystem::temp_directory_path(), "walahead-test-"};
};

struct Positions final : Digest {
  void Make(const RecordBatch& batch) override {
    lsns.clear();
    for (const Record& record : batch.records) lsns.push_back(record.lsn);
  }

  std::vector<Lsn> lsns;
};

// From the digests, where there are any. `each` gets the last position so far.
std::vector<Lsn> RecordsWith(
    SourceOptions options, unsigned threads, const std::function<void(Lsn)>& each = [](Lsn) {}) {
  Task task;
  options.threads = threads;
  if (!options.make_digest) options.make_digest = [] { return std::make_unique<Positions>(); };
  std::vector<Lsn> all;
  ForEachBatch(*OpenSource(options, task), task, "", [&](const BatchPtr& batch) {
    Positions own;
    own.Make(*batch);
    const auto* ahead = batch->DigestAs<Positions>();
    std::ranges::copy((ahead != nullptr ? ahead : &own)->lsns, std::back_inserter(all));
    each(all.back());
  });
  return all;
}

TEST(ThreadsTest, DecodingThreadsGiveTheRecordsOfOne) {
  const std::vector<Lsn> expected = RecordsWith(Fixture(18), 0);
  ASSERT_GT(expected.size(), 1000U);
  const PartlyUnpacked plain(1);
  const PartlyUnpacked mixed(2);
  std::array sources = {Fixture(18), plain.options(), mixed.options()};
  for (SourceOptions& options : sources) {
    for (const unsigned threads : {1, 2, 4}) EXPECT_EQ(RecordsWith(options, threads), expected);
    const std::vector<Lsn> middle(expected.begin() + 500, expected.end() - 500);
    options.start = middle.front();
    options.end = *(expected.end() - 500);
    EXPECT_EQ(RecordsWith(options, 2), middle);
  }
}

TEST(ThreadsTest, TheReaderGoesOnWithoutAHelperThatIsStuck) {
  const PartlyUnpacked plain(1);
  const std::vector<Lsn> expected = RecordsWith(plain.options(), 0);
  std::atomic<bool> stuck = false;
  std::atomic<bool> done = false;
  SourceOptions options = plain.options();
  options.make_digest = [&] {
    stuck = true;
    stuck.notify_one();
    done.wait(false);
    return std::make_unique<Positions>();
  };
  const auto each = [&](Lsn last) {
    stuck.wait(false);
    done = last == expected.back();
    done.notify_one();
  };
  EXPECT_EQ(RecordsWith(options, 1, each), expected);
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
