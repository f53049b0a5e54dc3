// Adds a prefetch policy, replays WAL under it and the built-in ones, and predicts a sweep of it.
//
//   cmake -S examples/custom-policy -B build-example && cmake --build build-example
//   build-example/custom-policy demo
#include <array>
#include <cstdio>

#include "walahead/replay/analysis.h"
#include "walahead/replay/replay.h"

using namespace walahead;

// Remembers the last block of each relation, so an index cannot push a table's block out.
class LastBlockOfRelation {
 public:
  bool Remember(const BlockKey& key, Lsn /*lsn*/) {
    BlockKey& last = last_[key.relation.number % last_.size()];
    return std::exchange(last, key) == key;
  }

  void Expire(Lsn /*replayed*/) {}

 private:
  std::array<BlockKey, 64> last_;
};

int main(int argc, char** argv) try {
  const SourceOptions wal{.paths = {argv + 1, argv + argc}};
  const PolicyFactory ours = LookAheadWith(LastBlockOfRelation(), /*remember_overwrites=*/true);
  const std::pair<const char*, PolicyFactory> policies[] = {
      {"window", NamedPolicy("window")}, {"hash", NamedPolicy("hash")}, {"per-relation", ours}};

  Task task;
  Replay replay({.wal = wal}, task);
  std::printf("%-12s %9s %8s %8s  %s\n", "measured", "prefetch", "reads", "seconds", "digest");
  for (const auto& [name, policy] : policies) {
    const RunResult run = replay.Run(name, policy);
    std::printf("%-12s %9lu %8lu %8.3f  %016lX\n", name, run.counters[Outcome::kPrefetch],
                run.reads.value_or(0), run.seconds, run.digest);
  }

  // A sweep is a list of scenarios.
  std::vector<Scenario> sweep;
  for (const uint32_t depth : {1, 4, 16, 64})
    sweep.push_back({.server = {.io_concurrency = depth}, .own_policy = ours});
  const std::vector<Prediction> predictions = Analysis(wal, task).Predict(sweep);
  std::printf("\n%-12s %9s %8s %8s\n", "concurrency", "prefetch", "wasted", "seconds");
  for (size_t i = 0; i < sweep.size(); ++i) {
    const Prediction& predicted = predictions[i];
    std::printf("%-12u %9lu %8lu %8.3f\n", sweep[i].server.io_concurrency.value_or(0),
                predicted.counters[Outcome::kPrefetch], predicted.account.wasted_prefetches,
                predicted.seconds);
  }
} catch (const Error& error) {
  std::fprintf(stderr, "custom-policy: %s\n", error.what());
  return 1;
}
