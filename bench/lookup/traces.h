// Made-up streams of keys, for the two extremes.
#pragma once

#include <random>

#include "prefetch/lookup_timing.h"

namespace walahead::bench {

inline constexpr BlockNumber kMadeUpKeys = 1 << 17;
inline constexpr Relation kMadeUpRelation = {1663, 5, 16384};

// Random picks among blocks that fill half of the capacity, so that every structure holds them all.
inline KeyTrace AllHit(size_t capacity) {
  KeyTrace trace;
  for (BlockNumber block = 0; block < capacity / 2; ++block)
    trace.held.push_back({kMadeUpRelation, block});
  std::mt19937 random(1);
  for (size_t i = 0; i < kMadeUpKeys; ++i) trace.Add(trace.held[random() % trace.held.size()]);
  return trace;
}

// Scattered blocks that never repeat, into a structure that is already full.
inline KeyTrace AllMiss(size_t capacity) {
  // An odd multiplier permutes the numbers below a power of two.
  const auto key = [](size_t i) {
    return BlockKey{kMadeUpRelation, static_cast<BlockNumber>(Hash(i) % (1U << 31))};
  };
  KeyTrace trace;
  for (size_t i = 0; i < capacity; ++i) trace.held.push_back(key(i));
  for (size_t i = 0; i < kMadeUpKeys; ++i) trace.Add(key(capacity + i));
  return trace;
}

}  // namespace walahead::bench
