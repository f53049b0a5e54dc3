// The pages that redo will read between the replay position and as far as we have looked.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "planner/read_merging.h"
#include "prefetch/counters.h"
#include "storage/page_set.h"
#include "storage/storage.h"

namespace walahead {

// Only a page's first use is a need: after that, it is in shared buffers or the page cache. Needs
// are numbered in WAL order, and that number is their turn.
class Horizon {
 public:
  enum class State : uint8_t {
    kWanted,
    kRequested,
    // Read by us or found in the cache.
    kWarm,
    // Past the end of its file.
    kAbsent,
  };

  struct Need {
    PageId page;
    Lsn lsn;
    // Unwanted blocks that were read to bridge gaps, and are charged to this need until it is met.
    uint32_t bridged = 0;
    State state = State::kWanted;
    bool evicted = false;
  };

  explicit Horizon(Storage& storage) : storage_(storage) {}

  // Notes a use of a page; `kind` is one of the page effects. The last `memory` distinct pages, at
  // least, are taken to be in memory still.
  void Note(PageId page, EffectKind kind, Lsn lsn, uint64_t memory) {
    if (recent_.size() >= memory) [[unlikely]]
      older_ = std::exchange(recent_, {});
    const bool first_use = recent_.Insert(page) && !older_.Contains(page);
    if (kind == EffectKind::kRestore) return counters_.Count(Outcome::kSkipFpw);
    if (kind == EffectKind::kInit) return counters_.Count(Outcome::kSkipInit);
    if (!first_use) return counters_.Count(Outcome::kSkipRep);
    needs_.push_back({page, lsn});
  }

  // Drops the needs of the WAL before `position`.
  void Advance(Lsn position);

  // Forgets which pages have been used. There must be no needs.
  void ForgetPages() { recent_ = older_ = {}; }

  uint64_t first_turn() const { return first_turn_; }
  uint64_t end_turn() const { return first_turn_ + needs_.size(); }
  uint64_t size() const { return needs_.size(); }
  Need& operator[](uint64_t turn) { return needs_[turn - first_turn_]; }
  const Need& operator[](uint64_t turn) const { return needs_[turn - first_turn_]; }
  bool Holds(uint64_t turn, State state) const {
    return turn >= first_turn_ && (*this)[turn].state == state;
  }

  // The pages before `end` that are wanted, exist and are not cached, sorted.
  std::vector<WantedPage> Wanted(uint64_t end);

  // One read of `blocks` has been started for these pages.
  void Requested(std::span<const WantedPage> pages, uint32_t blocks);

  // Looks at a sample of the warm pages, and at all if any of those has left the cache. Makes the
  // lost ones wanted again, and returns their share of the warm ones.
  double FindEvictions();

  uint64_t bridged_blocks() const { return bridged_blocks_; }
  uint64_t evicted_blocks() const { return evicted_blocks_; }
  bool residency_known() const { return residency_known_; }
  const Counters& counters() const { return counters_; }

 private:
  enum class Presence { kAbsent, kCached, kOnDisk };

  std::vector<WantedPage> Collect(State state, uint64_t end, uint64_t stride = 1) const;

  template <typename Visit>
  void Locate(std::span<WantedPage> pages, Visit visit);

  Storage& storage_;
  // Two generations, so that memory stays flat: a page is forgotten after missing from both.
  PageSet recent_;
  PageSet older_;
  std::deque<Need> needs_;
  uint64_t first_turn_ = 0;
  uint64_t bridged_blocks_ = 0;
  uint64_t evicted_blocks_ = 0;
  bool residency_known_ = true;
  Counters counters_;
};

}  // namespace walahead
