// The timings of `walahead lookup`, with other structures beside ours. bench/lookup.ts runs it:
//
//   lookup_bench REPEAT CAPACITY,... all-hit|all-miss|START WAL...
//
// START is an LSN, or "-" for the WAL's own start. It prints one line of JSON for each result.
#include <deque>
#include <sstream>

#include "../support/harness.h"
#include "bounded_map.h"
#include "prefetch/lookup_timing.h"
#include "traces.h"
#include "vector_window.h"
#include "walahead/prefetch/recent_hash.h"

namespace walahead::bench {
namespace {

template <typename Cache>
size_t PrefetchesAvoided(size_t capacity, const KeyTrace& trace) {
  auto cache = Holding<Cache>(capacity, trace.held);
  size_t avoided = 0;
  for (size_t i = 0; i < trace.keys.size(); ++i)
    avoided += cache.Remember(trace.keys[i], i) && trace.wanted[i] ? 1 : 0;
  return avoided;
}

struct Contenders {
  struct Label {
    const char* structure;
    size_t capacity;
    size_t avoided;
  };

  std::vector<Label> labels;
  std::vector<LookUpTiming> timings;

  void AddAll(size_t capacity, const KeyTrace& trace) {
    const auto add = [&](const char* structure, size_t avoided, LookUpTiming timing) {
      labels.push_back({structure, capacity, avoided});
      timings.push_back(std::move(timing));
    };
    const size_t in_order = PrefetchesAvoided<IndexedWindow>(capacity, trace);
    add("window", in_order, WindowTiming(capacity, trace));
    if (VectorWindow::Supported())
      add("vector", in_order, SearchTiming<VectorWindow>(capacity, trace));
    add("hash", PrefetchesAvoided<RecentHash>(capacity, trace), HashTiming(capacity, trace));
    add("unordered_map", in_order, TableTiming<StandardMap, IndexedWindow>(capacity, trace));
#ifdef WALAHEAD_HAVE_ABSEIL
    add("abseil", in_order, TableTiming<AbseilMap, IndexedWindow>(capacity, trace));
#endif
  }
};

void Main(const Arguments& args) {
  Task task;
  const std::string& input = args.at(2);
  const auto make_up = input == "all-hit" ? AllHit : input == "all-miss" ? AllMiss : nullptr;
  const KeyTrace real =
      make_up != nullptr ? KeyTrace{} : ReadKeyTrace(*OpenSource(WalFrom(args, 2), task), task);

  // Timings refer to their traces, which a deque does not move.
  std::deque<KeyTrace> made_up;
  Contenders contenders;
  std::istringstream list(args.at(1));
  for (std::string item; std::getline(list, item, ',');) {
    const size_t capacity = std::stoul(item);
    contenders.AddAll(capacity,
                      make_up != nullptr ? made_up.emplace_back(make_up(capacity)) : real);
  }

  TakeTurns(contenders.timings, std::stoi(args.at(0)), task);
  for (size_t i = 0; i < contenders.labels.size(); ++i) {
    const Contenders::Label& label = contenders.labels[i];
    const LookUpTiming& timing = contenders.timings[i];
    JsonLine()
        .Add("structure", label.structure)
        .Add("capacity", label.capacity)
        .Add("lookups", timing.lookups)
        .Add("memoryBytes", timing.memory_bytes)
        .Add("prefetchesAvoided", label.avoided)
        .Add("samples", timing.samples)
        .Print();
  }
}

}  // namespace
}  // namespace walahead::bench

int main(int argc, char** argv) {
  return walahead::bench::RunHarness(argc, argv, walahead::bench::Main);
}
