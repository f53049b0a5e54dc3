// The front of the horizon: the misses that are being seen to, and the page cache that they take.
#pragma once

#include <span>
#include <vector>

#include "planner/cache_view.h"
#include "planner/horizon.h"

namespace walahead {

class ReadWindow {
 public:
  struct Limits {
    // Pages that are wanted or that we have read, and gaps that are kept.
    uint64_t blocks;
    // Beyond this many turns, a page that is cached or written now may be gone by its use.
    uint64_t turns;
  };

  ReadWindow(Horizon& horizon, CacheView& cache) : horizon_(horizon), cache_(cache) {}

  // Takes in more of the horizon. With `server_prefetches`, also what only the server's prefetcher
  // will read.
  void Widen(const Limits& limits, bool server_prefetches);
  // Disowns what lies beyond the limits, until the window gets there again.
  void Narrow(const Limits& limits);

  // The horizon's first miss is about to go.
  void Pass(const Miss& miss);

  // The pages on disk that are wanted, sorted. Among them, in other states, are those that no read
  // may cover.
  std::vector<WantedPage> Wanted();

  // One read has been started for these pages, and `kept_gaps` more blocks will stay cached.
  void Requested(std::span<const WantedPage> pages, uint32_t kept_gaps);

  // No read was started for this many wanted pages, which must be looked at again.
  void Withdrawn(uint64_t pages) { fresh_ += pages; }

  // Looks at a sample of what should be cached, and at all if any of that is not. Makes the lost
  // pages wanted again, and returns what share of those that we read ourselves was lost.
  double FindLosses();

  uint64_t end_turn() const { return std::max(end_turn_, horizon_.first_turn()); }
  // The horizon goes on, but the window may not.
  bool full() const { return full_; }
  uint64_t blocks() const { return blocks_; }
  // Pages that have become wanted since the last call of Wanted.
  uint64_t fresh() const { return fresh_; }

  // Pages that we read, and that left the cache before their use.
  uint64_t evicted_blocks() const { return evicted_blocks_; }
  // Pages that redo has had before, and that are not in the page cache when it needs them again.
  uint64_t reread_blocks() const { return reread_blocks_; }
  // Wanted pages that had no file, or lay past its end.
  uint64_t absent_blocks() const { return absent_blocks_; }
  // Pages on disk that only the server's prefetcher will read.
  uint64_t wasted_prefetches() const { return wasted_prefetches_; }

 private:
  bool Within(const Limits& limits, double share) const;
  void Want(uint64_t turn);
  void SetState(Miss& miss, Miss::State state);
  void Count(Miss& miss, Presence presence);
  std::vector<WantedPage> ExpectedInCache(uint64_t stride) const;

  Horizon& horizon_;
  CacheView& cache_;
  uint64_t end_turn_ = 0;
  bool full_ = false;
  bool server_prefetches_ = false;
  uint64_t blocks_ = 0;
  // The turns that are wanted, requested or tripwires, and some that have ceased to be.
  std::vector<uint64_t> open_;
  uint64_t fresh_ = 0;
  uint64_t evicted_blocks_ = 0;
  uint64_t reread_blocks_ = 0;
  uint64_t absent_blocks_ = 0;
  uint64_t wasted_prefetches_ = 0;
};

}  // namespace walahead
