#include <gtest/gtest.h>

#include "cluster/releases.h"
#include "fixtures.h"
#include "prefetch/batched_recent.h"
#include "walahead/prefetch/recent_window.h"
#include "walahead/replay/analysis.h"

namespace walahead {
namespace {

// Its answers depend on every block that it has been asked about, so one stray look-up shows.
class Erratic {
 public:
  bool Remember(const BlockKey& key, Lsn lsn) {
    state_ = Hash(state_ + key.block + lsn);
    return state_ >> 63 != 0;
  }

  void Expire(Lsn /*lsn*/) {}

 private:
  uint64_t state_ = 0;
};

BatchedRecent InBatches() {
  return BatchedRecent([memory = Erratic()](const LookUps& batch, auto& found) mutable {
    found.clear();
    for (size_t i = 0; i < batch.keys.size(); ++i) {
      found.push_back(memory.Remember(batch.keys[i], batch.lsns[i]) ? 1 : 0);
      if (batch.pivotal[i] != 0 && found.back() == 0) break;
    }
  });
}

void ExpectAlike(const Analysis& analysis, const Scenario& one, const Scenario& other) {
  const std::vector<Prediction> predictions = analysis.Predict(std::array{one, other});
  for (const Outcome outcome :
       {Outcome::kPrefetch, Outcome::kHit, Outcome::kSkipNew, Outcome::kSkipRep})
    EXPECT_EQ(predictions[0].counters[outcome], predictions[1].counters[outcome]);
  EXPECT_EQ(predictions[0].seconds, predictions[1].seconds);
}

TEST(OwnPolicy, IsPredictedLikeABuiltInOne) {
  Task task;
  const Analysis analysis(Fixture(18), task);
  for (const uint32_t depth : {0, 16}) {
    const ServerSettings server{.io_concurrency = depth};
    // The name alone must not make it the planner.
    ExpectAlike(analysis, {.policy = "window-fpw:100", .server = server},
                {.policy = "merged",
                 .server = server,
                 .own_policy = LookAheadWith(RecentWindow(100), true)});
  }
}

TEST(OwnPolicy, ThatKeepsRecordsFromRedoIsToldSo) {
  struct Forgetful final : Policy {
    void Feed(const BatchPtr& /*batch*/) override {}
  };
  Task task;
  const Scenario scenario{
      .own_policy = [](const PolicyContext&) { return std::make_unique<Forgetful>(); }};
  try {
    Analysis(Fixture(18), task).Predict({&scenario, 1});
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("records, but applied 0."), std::string::npos);
  }
}

TEST(OwnPolicy, InBatchesMeetsTheSameLookUpsAsOneAtATime) {
  Task task;
  for (const int version : {kOldestVersion, kNewestVersion}) {
    const Analysis analysis(Fixture(version), task);
    for (const uint32_t depth : {1, 2, 16, 1000}) {
      for (const bool overwrites : {false, true}) {
        const ServerSettings server{.shared_buffers = 16, .io_concurrency = depth};
        ExpectAlike(analysis,
                    {.server = server, .own_policy = LookAheadWith(Erratic(), overwrites)},
                    {.server = server, .own_policy = LookAheadWith(InBatches(), overwrites)});
      }
    }
  }
}

}  // namespace
}  // namespace walahead
