// Adds a prefetch policy, and replays WAL under it and under the built-in ones.
//
//   cmake -S examples/custom-policy -B build-example && cmake --build build-example
//   build-example/custom-policy demo
#include <array>
#include <cstdio>

#include "replay/replay.h"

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

std::unique_ptr<Policy> MakeOurs(const PolicyContext& context) {
  return std::make_unique<LookAheadPolicy<LastBlockOfRelation>>(context, LastBlockOfRelation(),
                                                                /*remember_overwrites=*/true);
}

int main(int argc, char** argv) try {
  Task task;
  Replay replay({.wal = {.paths = {argv + 1, argv + argc}}}, task);
  const std::pair<const char*, PolicyFactory> policies[] = {
      {"window", NamedPolicy("window")}, {"hash", NamedPolicy("hash")}, {"per-relation", MakeOurs}};

  std::printf("%-12s %9s %8s %8s  %s\n", "policy", "prefetch", "reads", "seconds", "digest");
  for (const auto& [name, policy] : policies) {
    const RunResult run = replay.Run(name, policy);
    std::printf("%-12s %9lu %8lu %8.3f  %016lX\n", name, run.counters[Outcome::kPrefetch],
                run.reads.value_or(0), run.seconds, run.digest);
  }
} catch (const Error& error) {
  std::fprintf(stderr, "custom-policy: %s\n", error.what());
  return 1;
}
