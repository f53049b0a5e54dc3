// What redo will ask of the kernel, from the replay position to as far as we have looked.
//
// The uses of pages go through a model of the server's buffers. A hit there asks nothing. A miss
// reads its page, unless the WAL supplies it, and pushes out a victim, which redo has changed and
// so is written. Misses are numbered in WAL order, and that number is their turn.
//
// With no buffers, each use is a miss and its own victim: it leaves the page in the page cache,
// where the next use may or may not find it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "walahead/prefetch/counters.h"
#include "walahead/storage/buffer_directory.h"
#include "walahead/storage/page_set.h"
#include "walahead/wal/record.h"

namespace walahead {

struct Miss {
  enum class State : uint8_t {
    // Not looked at yet, or nothing to read.
    kIdle,
    // The server will write the page before this turn, which leaves it in the page cache.
    kToBeWritten,
    kWanted,
    kRequested,
    // Read by us.
    kWarm,
    // Found in the cache.
    kCached,
    // Left for the server to read; see Tripwires.
    kTripwire,
  };

  PageId page;
  PageId victim;
  Lsn lsn;
  // Turns since `page` was a victim, and until `victim` is missed again. 0 if that is out of sight.
  uint32_t since_written = 0;
  uint32_t victim_returns = 0;
  // Turns until `victim` is one again.
  uint32_t written_again = 0;
  // How many uses came before, as far as the number goes.
  uint32_t use;
  // Unwanted blocks that were read to bridge gaps, and are charged to this miss until it is past.
  uint16_t bridged = 0;
  State state = State::kIdle;
  bool has_victim : 1 = false;
  // Redo reads the page.
  bool reads : 1 = false;
  // The WAL supplies the page, but a use follows so closely that the server's prefetcher reads it.
  bool prefetched_in_vain : 1 = false;
  // The page has been in the server's buffers before.
  bool repeats : 1 = false;
  // The page cache has been asked for it, and the answer counted.
  bool counted : 1 = false;
};

class Horizon {
 public:
  // Bounds the planner's own memory, at some 100 bytes a miss or buffer: 4 GB of pages.
  static constexpr uint32_t kMaxMisses = 1U << 19;

  explicit Horizon(uint32_t shared_buffers);

  // `kind` is one of the page effects. `lookahead` is how many uses the server's prefetcher sees.
  void Note(PageId page, EffectKind kind, Lsn lsn, uint32_t lookahead) {
    ++uses_;
    const bool reads = kind != EffectKind::kRestore && kind != EffectKind::kInit;
    if (!reads) counters.Count(kind == EffectKind::kInit ? Outcome::kSkipInit : Outcome::kSkipFpw);
    const BufferId buffer = buffers_.Find(page);
    if (buffer == kNoBuffer) return AddMiss(page, reads, lsn);
    buffers_.Touch(buffer);
    if (!reads) return;
    counters.Count(Outcome::kSkipRep);
    if (kind == EffectKind::kRead && uses_ - filled_[buffer].use < lookahead)
      NoteWastedPrefetch(buffer);
  }

  void PopFront();

  // Forgets which pages have been used. There must be no misses.
  void ForgetPages();

  uint64_t first_turn() const { return first_turn_; }
  uint64_t end_turn() const { return first_turn_ + misses_.size(); }
  uint64_t size() const { return misses_.size(); }
  Miss& operator[](uint64_t turn) { return misses_[turn - first_turn_]; }
  const Miss& operator[](uint64_t turn) const { return misses_[turn - first_turn_]; }
  bool Holds(uint64_t turn, Miss::State state) const {
    return turn >= first_turn_ && (*this)[turn].state == state;
  }

  // Whether the server has yet to write the page that it misses at this turn.
  bool AwaitsWrite(uint64_t turn) const {
    const uint32_t since = (*this)[turn].since_written;
    return since != 0 && since <= turn - first_turn_;
  }
  // The first turn at which the page is the victim.
  std::optional<uint64_t> NextWrite(PageId page) const {
    const Writes* writes = writes_.Find(page);
    if (writes == nullptr) return std::nullopt;
    return first_turn_ + (writes->first - static_cast<uint32_t>(first_turn_));
  }

  Counters counters;

 private:
  // Turns and uses are only ever compared with close ones, so their low halves will do.
  struct Filling {
    uint32_t turn;
    uint32_t use;
  };

  struct Writes {
    uint32_t first;
    uint32_t last;
  };

  void AddWrite(PageId victim);
  std::optional<PageId> TakeBuffer(PageId page);
  void AddMiss(PageId page, bool reads, Lsn lsn);
  void NoteWastedPrefetch(BufferId buffer);
  bool Remember(PageId page);

  const uint32_t shared_buffers_;
  BufferDirectory buffers_;
  std::vector<Filling> filled_;
  // The turns in the horizon at which each page is the victim.
  FlatMap<PageId, Writes> writes_;
  // Two generations, so that memory stays flat: a page is forgotten after missing from both.
  PageSet recent_;
  PageSet older_;
  std::deque<Miss> misses_;
  uint64_t first_turn_ = 0;
  uint32_t uses_ = 0;
};

}  // namespace walahead
