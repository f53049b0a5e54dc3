// The streams of keys that the structures are timed on.
#pragma once

#include <random>
#include <vector>

#include "prefetch/recent_cache.h"
#include "wal/source.h"

namespace walahead::bench {

struct Trace {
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

// Keeps memory and time bounded on a long WAL.
inline constexpr size_t kMaxTraceKeys = size_t{4} << 20;
inline constexpr BlockNumber kMadeUpKeys = 1 << 17;
inline constexpr Relation kMadeUpRelation = {1663, 5, 16384};

// Every reference to a main fork, which is what the policies `window-fpw` and `hash` look up.
inline Trace ReadTrace(SourceOptions wal) {
  wal.detail = Detail::kReferences;
  Task task;
  const std::unique_ptr<RecordSource> source = OpenSource(wal, task);
  Trace trace;
  for (BatchPtr batch; trace.keys.size() < kMaxTraceKeys && (batch = source->Next());) {
    for (const Record& record : batch->records) {
      for (const BlockRef& ref : batch->RefsOf(record)) {
        if (ref.fork != Fork::kMain) continue;
        trace.Add({ref.relation, ref.block},
                  !ref.has(BlockRef::kHasImage) && !ref.has(BlockRef::kWillInit));
      }
    }
  }
  if (trace.keys.empty())
    throw Error(ErrorCode::kBadInput, "this WAL names no blocks. Choose a longer stretch.");
  return trace;
}

// Random picks among blocks that fill half of the capacity, so that every structure holds them all.
inline Trace AllHit(size_t capacity) {
  Trace trace;
  for (BlockNumber block = 0; block < capacity / 2; ++block)
    trace.held.push_back({kMadeUpRelation, block});
  std::mt19937 random(1);
  for (size_t i = 0; i < kMadeUpKeys; ++i) trace.Add(trace.held[random() % trace.held.size()]);
  return trace;
}

// Scattered blocks that never repeat, into a structure that is already full.
inline Trace AllMiss(size_t capacity) {
  // An odd multiplier permutes the numbers below a power of two.
  const auto key = [](size_t i) {
    return BlockKey{kMadeUpRelation, static_cast<BlockNumber>(Hash(i) % (1U << 31))};
  };
  Trace trace;
  for (size_t i = 0; i < capacity; ++i) trace.held.push_back(key(i));
  for (size_t i = 0; i < kMadeUpKeys; ++i) trace.Add(key(capacity + i));
  return trace;
}

}  // namespace walahead::bench
