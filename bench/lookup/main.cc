// Times "look up, and insert on a miss" for each structure and capacity. bench/lookup.ts runs it:
//
//   lookup_bench REPEAT CAPACITY,... all-hit|all-miss|START WAL...
//
// START is an LSN, or "-" for the WAL's own start. It prints one line of JSON for each result.
#include <algorithm>
#include <ctime>
#include <deque>
#include <functional>
#include <sstream>

#include "../support/harness.h"
#include "bounded_map.h"
#include "prefetch/recent_hash.h"
#include "prefetch/recent_window.h"
#include "traces.h"
#include "vector_window.h"

namespace walahead::bench {
namespace {

using Keys = std::span<const BlockKey>;

// A window searches its whole capacity, so a large one is timed on as many keys as this allows.
constexpr size_t kMaxCompares = size_t{32} << 20;

template <typename Cache>
__attribute__((always_inline)) inline size_t CountHits(Cache& cache, Keys keys) {
  size_t hits = 0;
  Lsn lsn = 0;
  for (const BlockKey& key : keys) hits += cache.Remember(key, ++lsn) ? 1 : 0;
  return hits;
}

// Not inlined, so that the compiler knows no more about a cache than it does in the prefetcher.
template <typename Cache>
__attribute__((noinline, flatten)) size_t Run(Cache& cache, Keys keys) {
  return CountHits(cache, keys);
}

WALAHEAD_VECTOR __attribute__((noinline, flatten)) size_t Run(VectorWindow& cache, Keys keys) {
  return CountHits(cache, keys);
}

template <typename Cache>
Cache Holding(size_t capacity, Keys held) {
  Cache cache(capacity);
  for (const BlockKey& key : held) cache.Remember(key, 0);
  return cache;
}

template <typename Cache>
size_t PrefetchesAvoided(size_t capacity, const Trace& trace) {
  auto cache = Holding<Cache>(capacity, trace.held);
  size_t avoided = 0;
  for (size_t i = 0; i < trace.keys.size(); ++i)
    avoided += cache.Remember(trace.keys[i], i) && trace.wanted[i] ? 1 : 0;
  return avoided;
}

struct Contender {
  const char* structure;
  size_t lookups;
  size_t memory_bytes;
  size_t avoided;
  // One timed pass from the same starting state; gives nanoseconds for each look-up.
  std::function<double()> pass;
  std::vector<double> samples = {};
};

// Unlike the wall clock, this stands still while another process has the core.
double ThreadSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

template <typename Cache>
double TimePass(Cache cache, Keys keys, size_t expected_hits) {
  const double began = ThreadSeconds();
  const size_t hits = Run(cache, keys);
  const double seconds = ThreadSeconds() - began;
  if (hits != expected_hits)
    throw std::logic_error(Concat("a structure had ", hits, " hits instead of ", expected_hits));
  return seconds * 1e9 / static_cast<double>(keys.size());
}

// `Model` is a structure that must find exactly the same keys.
template <typename Cache, typename Model>
Contender Table(const char* structure, size_t capacity, const Trace& trace) {
  auto model = Holding<Model>(capacity, trace.held);
  const size_t hits = Run(model, trace.keys);
  return {structure, trace.keys.size(), Cache(capacity).memory_bytes(),
          PrefetchesAvoided<Model>(capacity, trace),
          [=, &trace] { return TimePass(Holding<Cache>(capacity, trace.held), trace.keys, hits); }};
}

// A large window starts in the middle of the trace, holding what it would hold by then.
template <typename Cache>
Contender Window(const char* structure, size_t capacity, const Trace& trace, size_t avoided) {
  const size_t count = std::clamp<size_t>(kMaxCompares / capacity, 1, trace.keys.size());
  const size_t first = (trace.keys.size() - count) / 2;
  const Keys keys = Keys(trace.keys).subspan(first, count);
  auto model = Holding<StandardMap>(capacity, trace.held);
  Run(model, Keys(trace.keys).first(first));
  auto cache = Holding<Cache>(capacity, model.Keys());
  const size_t hits = Run(model, keys);
  return {structure, count, cache.memory_bytes(), avoided,
          [=] { return TimePass(cache, keys, hits); }};
}

void AddContenders(size_t capacity, const Trace& trace, std::vector<Contender>& contenders) {
  Contender standard = Table<StandardMap, StandardMap>("unordered_map", capacity, trace);
  contenders.push_back(Window<RecentWindow>("window", capacity, trace, standard.avoided));
  if (VectorWindow::Supported())
    contenders.push_back(Window<VectorWindow>("vector", capacity, trace, standard.avoided));
  contenders.push_back(Table<RecentHash, RecentHash>("hash", capacity, trace));
  contenders.push_back(std::move(standard));
#ifdef WALAHEAD_HAVE_ABSEIL
  contenders.push_back(Table<AbseilMap, StandardMap>("abseil", capacity, trace));
#endif
}

void Main(const Arguments& args) {
  const int repeat = std::stoi(args.at(0));
  const std::string& input = args.at(2);
  const auto make_up = input == "all-hit" ? AllHit : input == "all-miss" ? AllMiss : nullptr;
  const Trace real = make_up != nullptr ? Trace{} : ReadTrace(WalFrom(args, 2));

  // Contenders refer to their traces, which a deque does not move.
  std::deque<Trace> made_up;
  std::vector<Contender> contenders;
  std::vector<size_t> capacities;
  std::istringstream list(args.at(1));
  for (std::string item; std::getline(list, item, ',');) {
    const size_t capacity = std::stoul(item);
    AddContenders(capacity, make_up != nullptr ? made_up.emplace_back(make_up(capacity)) : real,
                  contenders);
    capacities.resize(contenders.size(), capacity);
  }

  // All take turns, so that a drifting machine treats them alike.
  for (int round = 0; round < repeat; ++round) {
    for (Contender& contender : contenders) contender.samples.push_back(contender.pass());
  }
  for (size_t i = 0; i < contenders.size(); ++i) {
    const Contender& contender = contenders[i];
    JsonLine()
        .Add("structure", contender.structure)
        .Add("capacity", capacities[i])
        .Add("lookups", contender.lookups)
        .Add("memoryBytes", contender.memory_bytes)
        .Add("prefetchesAvoided", contender.avoided)
        .Add("samples", contender.samples)
        .Print();
  }
}

}  // namespace
}  // namespace walahead::bench

int main(int argc, char** argv) {
  return walahead::bench::RunHarness(argc, argv, walahead::bench::Main);
}
