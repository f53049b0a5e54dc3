// Reads ahead of redo: only what it will really read, far ahead, in few large requests.
//
//   uses of pages ─► horizon ─► window ─► by device, sorted ─► merged ─► by earliest need
//                       │
//                       └─► once replay has passed: written early, kept or released
//
// The further it looks, the closer together the wanted pages lie and the better they merge, so a
// plan always covers the whole window. It is made again when the window has grown by half, when
// pages have been lost, or when more is known about a device.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>

#include "planner/cache_steward.h"
#include "planner/device_queue.h"
#include "planner/early_writer.h"
#include "planner/memory_budget.h"
#include "planner/tripwires.h"
#include "walahead/planner/planner_options.h"

namespace walahead {

// For one thread. It does its work in Pump, and keeps time by the storage's clock.
class ReadPlanner {
 public:
  // Neither idle nor reading, it waits for time to pass: pump again after this.
  static constexpr std::chrono::milliseconds kPacingPause{2};

  ReadPlanner(Storage& storage, const PlannerOptions& options);
  ReadPlanner(const ReadPlanner&) = delete;
  ReadPlanner& operator=(const ReadPlanner&) = delete;

  // Redo will use this page at `lsn`, which must not go down from call to call.
  void Note(const RelationFork& fork, BlockNumber block, EffectKind kind, Lsn lsn) {
    horizon_.Note({storage_.files().Intern(fork), block}, kind, lsn, lookahead_);
  }

  // Whether recovery ends with the last use that has been noted.
  void SetEndInSight(bool in_sight) { end_in_sight_ = in_sight; }
  void SetReplayState(const ReplayState& replay);

  // The WAL before `position` has been replayed.
  void Advance(Lsn position);

  // Collects the reads that have completed, and starts as many more as may be in flight.
  void Pump();

  // Has the next Pump look for pages that have left the cache, however lately it has done so.
  void SuspectLosses() { next_loss_check_ = std::numeric_limits<double>::lowest(); }

  // Waits until Pump can do more. Returns at once if nothing is in flight.
  void AwaitOldest();

  // Relations come and go for ever on a standby. Once very many have been seen, and none is needed
  // now, this empties the storage's file table. The storage must have no file open.
  void ForgetOldFiles();

  // As told, or further if a tripwire has shown it.
  Lsn position() const { return position_; }
  // At 1, further uses had better wait for replay to move.
  double fullness() const;
  // It wants to see far beyond its window, to choose what the cache keeps.
  bool farsighted() const;
  // Whether nothing is to be done until replay moves.
  bool idle() const;
  bool reading() const;
  bool sweeping() const { return steward_.behind(); }
  // Replay may move without our being told, so even an idle planner should be pumped.
  bool watching() const { return !tripwires_.empty(); }
  uint64_t pending_blocks() const;
  uint64_t foreseen_misses() const { return horizon_.size(); }
  // The first need that has not been asked for, if there is one.
  std::optional<Lsn> first_pending() const;

  uint64_t reads() const;
  uint64_t read_bytes() const { return read_bytes_; }
  uint64_t released_blocks() const { return released_blocks_ + steward_.released_blocks(); }
  uint64_t written_blocks() const { return writer_.written_blocks() + steward_.written_blocks(); }
  bool residency_known() const { return cache_.known(); }
  const Counters& counters() const { return horizon_.counters; }
  const ReadWindow& window() const { return window_; }
  MemoryBudget& memory() { return memory_; }
  const MemoryBudget& memory() const { return memory_; }
  // Of the device that has had the most reads. Null before the first.
  const DiskEstimator* disk() const;

 private:
  bool CanRelease() const { return storage_.CanRelease() && cache_.known(); }
  bool Stewarding() const;
  void Widen() { window_.Widen(memory_.limits(), replay_.lookahead > 0); }
  void PassFirstMiss();
  void FollowTripwires();
  void WatchLosses();
  void Plan();
  uint64_t SpareBlocks() const;
  DeviceQueue* NextToIssue();
  void Issue();

  Storage& storage_;
  const PlannerOptions options_;
  ReplayState replay_;
  // The latest that was not 0.
  uint32_t lookahead_;
  bool end_in_sight_ = false;
  Lsn position_ = 0;

  Horizon horizon_;
  CacheView cache_;
  ReadWindow window_;
  MemoryBudget memory_;
  Tripwires tripwires_;
  CacheSteward steward_;
  EarlyWriter writer_;
  std::map<uint64_t, DeviceQueue> devices_;

  double next_issue_time_ = std::numeric_limits<double>::lowest();
  double next_loss_check_ = std::numeric_limits<double>::lowest();
  double next_tripwire_check_ = std::numeric_limits<double>::lowest();
  uint64_t read_bytes_ = 0;
  uint64_t released_blocks_ = 0;
};

}  // namespace walahead
