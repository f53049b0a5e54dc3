// One device's part of the plan: its merged reads, those in flight, and what is known of it.
#pragma once

#include <deque>
#include <vector>

#include "planner/disk_estimator.h"
#include "planner/queue_depth.h"
#include "planner/read_window.h"
#include "walahead/planner/planner_options.h"

namespace walahead {

class DeviceQueue {
 public:
  struct Parts {
    Storage& storage;
    const PlannerOptions& options;
    Horizon& horizon;
    CacheView& cache;
    ReadWindow& window;
  };

  explicit DeviceQueue(const Parts& parts);

  // The next plan's pages, sorted. Merge must follow a change.
  std::vector<WantedPage>& wanted() { return wanted_; }
  // At most `spare_blocks` unwanted ones are read.
  void Merge(uint64_t spare_blocks);
  bool outdated() const { return planned_epoch_ != disk_.epoch(); }

  // Null if nothing is planned.
  const MergedRead* next() const { return plan_.empty() ? nullptr : &plan_.back(); }
  bool HasRoom() const { return depth_.HasRoom(); }
  // Starts the next read, and returns its bytes: 0 if replay has overtaken it. Unless they are to
  // be kept, its gaps leave the cache as soon as they arrive.
  uint64_t StartNext(bool keep_gaps);

  // Collects what has completed. With `wait`, that is at least the oldest read.
  void Collect(bool wait);

  bool reading() const { return !in_flight_.empty(); }
  uint64_t planned_blocks() const { return planned_blocks_; }
  // Gaps in flight that will not be kept.
  uint64_t passing_blocks() const { return passing_blocks_; }
  uint64_t reads() const { return reads_; }
  const DiskEstimator& disk() const { return disk_; }

 private:
  struct InFlight {
    Extent extent;
    QueueDepth::Ticket ticket;
    uint32_t epoch;
    uint64_t first_turn;
    bool releases_gaps;
    std::vector<WantedPage> pages;
  };

  void Retire(const InFlight& read);

  const Parts parts_;
  DiskEstimator disk_;
  QueueDepth depth_;
  bool cache_seen_ = false;

  std::vector<WantedPage> wanted_;
  std::vector<MergedRead> plan_;
  uint64_t planned_blocks_ = 0;
  uint32_t planned_epoch_ = 0;

  std::deque<InFlight> in_flight_;
  uint64_t passing_blocks_ = 0;
  uint64_t reads_ = 0;
};

}  // namespace walahead
