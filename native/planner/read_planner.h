// Reads ahead of redo: only what it will really read, far ahead, in few large requests.
//
//   uses of pages ─► horizon ─► sorted by file ─► merged ─► by earliest need ─► in flight
//
// The further it looks, the closer together the wanted pages lie and the better they merge, so a
// plan always covers the whole horizon. It is made again when the horizon has grown by half, when
// pages have been evicted, or when more is known about the disk.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "planner/disk_estimator.h"
#include "planner/horizon.h"
#include "planner/read_merging.h"

namespace walahead {

struct PlannerOptions {
  // The most that may be warmed and not yet replayed, bridged gaps included.
  uint64_t max_cache_bytes = uint64_t{1} << 30;
  uint64_t request_bytes = uint64_t{256} << 10;
  // What is not given is learned.
  std::optional<double> iops;
  std::optional<double> bytes_per_second;
  std::optional<double> latency_seconds;
  // Paces the requests, to leave the rest of the disk to others.
  std::optional<double> max_iops;
  // Plans and counts, but reads nothing.
  bool dry_run = false;
};

// For one thread. It does its work in Pump, and keeps time by the storage's clock.
class ReadPlanner {
 public:
  // With reads pending and none in flight, max_iops is holding them back: pump again after this.
  static constexpr std::chrono::milliseconds kPacingPause{5};

  ReadPlanner(Storage& storage, const PlannerOptions& options);

  // Redo will use this page at `lsn`, which must not go down from call to call.
  void Note(const RelationFork& fork, BlockNumber block, EffectKind kind, Lsn lsn) {
    horizon_.Note({storage_.files().Intern(fork), block}, kind, lsn, remembered_pages_);
  }

  // The WAL before `position` has been replayed.
  void Advance(Lsn position) { horizon_.Advance(position); }

  // Collects the reads that have completed, and starts as many more as may be in flight.
  void Pump();

  // Waits until Pump can do more. Returns at once if nothing is in flight.
  void AwaitOldest();

  void SetMaxCache(uint64_t bytes);

  // Relations come and go for ever on a standby. Once very many have been seen, and none is needed
  // now, this empties the storage's file table. The storage must have no file open.
  void ForgetOldFiles();

  // The memory bound, less what evictions have taken off it.
  uint64_t budget_bytes() const { return budget_bytes_; }
  // How full the horizon is; at 1, further needs wait for replay to move.
  double fullness() const {
    return static_cast<double>(horizon_.size()) / static_cast<double>(Admitted());
  }
  // Whether nothing is in flight or waiting to be.
  bool idle() const { return in_flight_.empty() && pending_blocks() == 0; }
  bool reading() const { return !in_flight_.empty(); }
  uint64_t pending_blocks() const { return planned_blocks_ + Unplanned(); }
  // The first need that has not been asked for, if there is one.
  std::optional<Lsn> first_pending() const;

  uint64_t reads() const { return reads_; }
  uint64_t read_bytes() const { return read_bytes_; }
  const Horizon& horizon() const { return horizon_; }
  const DiskEstimator& disk() const { return disk_; }

 private:
  struct InFlight {
    Extent extent;
    uint32_t epoch;
    uint64_t first_turn;
    std::vector<WantedPage> pages;
  };

  uint64_t Admitted() const;
  uint64_t AdmittedEnd() const;
  uint64_t Unplanned() const;
  void SetBudget(uint64_t bytes);
  void Reap(double now);
  void RetireOldest(double now);
  void WatchEvictions(double now);
  void Plan();
  void Merge();
  bool HasRoomInFlight() const;
  void Issue(double now);

  Storage& storage_;
  PlannerOptions options_;
  Horizon horizon_;
  DiskEstimator disk_;
  uint64_t budget_bytes_ = 0;
  uint64_t remembered_pages_ = 0;

  // The plan: it covers the needs before `planned_end_`, and was merged for `planned_epoch_`.
  std::vector<WantedPage> wanted_;
  std::vector<MergedRead> plan_;
  uint64_t planned_end_ = 0;
  uint64_t planned_blocks_ = 0;
  uint32_t planned_epoch_ = 0;

  std::deque<InFlight> in_flight_;
  uint64_t in_flight_bytes_ = 0;
  double next_issue_time_ = std::numeric_limits<double>::lowest();
  double next_eviction_check_ = std::numeric_limits<double>::lowest();
  uint64_t reads_ = 0;
  uint64_t read_bytes_ = 0;
};

}  // namespace walahead
