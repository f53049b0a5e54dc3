// Chooses what stays in a page cache that is too small for the work ahead.
//
// The kernel drops what was used longest ago, which in redo is a poor guess: a page that has just
// been read is now in the server's buffers, and of those that the server writes, most are not
// needed for a long time. There are two reasons to hold a page that the server has written, and
// each saves one request:
//
//   it will be read again         so it need not come from the disk
//   a neighbour will be written   so the two can go to the disk together
//
// The horizon tells how long each would have to wait for that. The steward holds those with the
// shortest waits, and has the others written and released at once.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "planner/horizon.h"
#include "walahead/storage/storage.h"

namespace walahead {

class CacheSteward {
 public:
  CacheSteward(Storage& storage, const Horizon& horizon) : storage_(storage), horizon_(horizon) {}

  // Replay has passed `miss`, which has just left the horizon. At most `capacity` pages are held.
  void Passed(const Miss& miss, uint64_t capacity);

  // Writes and releases a few pages.
  void Pump();

  // Leaves all to the kernel.
  void Clear();

  // Writes are waiting to be started.
  bool behind() const { return !to_write_.empty(); }
  bool idle() const { return !behind() && leaving_.empty(); }
  uint64_t written_blocks() const { return written_blocks_; }
  uint64_t released_blocks() const { return released_blocks_; }

 private:
  struct Held {
    bool dirty = false;
    // The turn at which it is read, if it is held for that.
    uint64_t read_turn = 0;
    // On the first page of a dirty run: its place in `runs_`.
    uint64_t run_rank = 0;
  };

  // By rank: the turn at which one page, held from now on, would have cost as much.
  using Ranking = std::set<std::pair<uint64_t, PageId>>;

  struct Leaving {
    PageId page;
    double since;
  };

  void StopHoldingForRead(PageId page);
  Extent DirtyRunAround(PageId page) const;
  void Rank(Extent run);
  void Write(Extent run);

  Storage& storage_;
  const Horizon& horizon_;
  std::map<PageId, Held> held_;
  Ranking reads_;
  Ranking runs_;
  std::deque<Extent> to_write_;
  std::deque<Leaving> leaving_;
  uint64_t written_blocks_ = 0;
  uint64_t released_blocks_ = 0;
};

}  // namespace walahead
