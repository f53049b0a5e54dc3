// Times "look up, and insert on a miss" for any memory of recent blocks. Nothing expires.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/clock.h"
#include "prefetch/indexed_window.h"
#include "walahead/wal/source.h"

namespace walahead {

using BlockKeys = std::span<const BlockKey>;

struct KeyTrace {
  // Remembered before the clock starts.
  std::vector<BlockKey> held;
  std::vector<BlockKey> keys;
  // For each key: whether the prefetcher would go on to prefetch it, were it not found.
  std::vector<bool> wanted;

  void Add(const BlockKey& key, bool is_wanted = true) {
    keys.push_back(key);
    wanted.push_back(is_wanted);
  }
};

// The references to main forks, up to about four million. Throws if there are none.
KeyTrace ReadKeyTrace(RecordSource& source, Task& task);

struct LookUpTiming {
  // In one pass.
  size_t lookups = 0;
  size_t memory_bytes = 0;
  // One timed pass from the same starting state; gives nanoseconds for each look-up.
  std::function<double()> pass;
  std::vector<double> samples;
};

// Fills in the samples. All take turns, so that a drifting machine treats them alike.
void TakeTurns(std::span<LookUpTiming> timings, unsigned repeat, Task& task);

// The timings of RecentWindow and RecentHash. The trace must outlive them.
LookUpTiming WindowTiming(size_t capacity, const KeyTrace& trace);
LookUpTiming HashTiming(size_t capacity, const KeyTrace& trace);

// Not inlined, so that the compiler knows no more about a cache than it does in the prefetcher.
template <typename Cache>
__attribute__((noinline, flatten)) size_t CountFound(Cache& cache, BlockKeys keys) {
  size_t found = 0;
  Lsn lsn = 0;
  for (const BlockKey& key : keys) found += cache.Remember(key, ++lsn) ? 1 : 0;
  return found;
}

template <typename Cache>
Cache Holding(size_t capacity, BlockKeys held) {
  if constexpr (std::is_constructible_v<Cache, size_t, BlockKeys>) {
    return Cache(capacity, held);
  } else {
    Cache cache(capacity);
    for (const BlockKey& key : held) cache.Remember(key, 0);
    return cache;
  }
}

// In the thread's own processor time, which stands still while another process has the core.
template <typename Cache>
double TimePass(Cache cache, BlockKeys keys, size_t expected) {
  const double began = ThreadSeconds();
  const size_t found = CountFound(cache, keys);
  const double seconds = ThreadSeconds() - began;
  if (found != expected)
    throw std::logic_error(Concat("a structure found ", found, " blocks instead of ", expected));
  return seconds * 1e9 / static_cast<double>(keys.size());
}

// For a structure whose cost does not grow with it. `Model` must find exactly the same keys.
template <typename Cache, typename Model = Cache>
LookUpTiming TableTiming(size_t capacity, const KeyTrace& trace) {
  auto model = Holding<Model>(capacity, trace.held);
  const size_t found = CountFound(model, trace.keys);
  return {trace.keys.size(), Cache(capacity).memory_bytes(), [capacity, found, &trace] {
            return TimePass(Holding<Cache>(capacity, trace.held), trace.keys, found);
          }};
}

// For a first-in, first-out window that searches its whole capacity. A large one is timed on a part
// from the middle of the trace, holding what it would hold by then.
template <typename Cache>
LookUpTiming SearchTiming(size_t capacity, const KeyTrace& trace) {
  constexpr size_t kMaxCompares = size_t{32} << 20;
  constexpr size_t kMinKeys = 256;
  const size_t count = std::min(std::max(kMaxCompares / capacity, kMinKeys), trace.keys.size());
  const size_t first = (trace.keys.size() - count) / 2;
  const BlockKeys keys = BlockKeys(trace.keys).subspan(first, count);
  auto model = Holding<IndexedWindow>(capacity, trace.held);
  CountFound(model, BlockKeys(trace.keys).first(first));
  std::vector<BlockKey> held = model.Keys();
  const size_t found = CountFound(model, keys);
  return {count, Cache(capacity).memory_bytes(), [capacity, keys, found, held = std::move(held)] {
            return TimePass(Holding<Cache>(capacity, held), keys, found);
          }};
}

}  // namespace walahead
