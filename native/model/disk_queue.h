// When a modelled device completes each request: first come, first served, under two caps that
// reads and writes share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/model/disk_model.h"
#include "walahead/storage/storage.h"

namespace walahead {

// Stands for the files of pg_wal and pg_xact.
inline constexpr FileId kNoRelation = ~FileId{0};

class DiskQueue {
 public:
  struct Ticket {
    // When the caller may go on, and when the data is there.
    double accepted;
    double completed;
  };

  explicit DiskQueue(const DeviceFigures& device) : device_(device) {}

  // `now` must not go down from call to call.
  Ticket Submit(double now, Extent extent) {
    if (device_.queue_depth && outstanding_.size() >= *device_.queue_depth) {
      now = std::max(now, outstanding_.top());
      outstanding_.pop();
    }
    const double earliest = std::max(now, last_start_) - kBurstSeconds;
    const auto bytes = static_cast<double>(extent.count * kBlockSize);
    requests_paid_ = std::max(requests_paid_, earliest) + 1 / device_.iops;
    bytes_paid_ = std::max(bytes_paid_, earliest) + bytes / device_.bytes_per_second;
    last_start_ = std::max({now, last_start_, requests_paid_, bytes_paid_});
    const double completed = std::max(last_start_, Touch(extent, now)) + device_.latency_seconds;
    drained_ = std::max(drained_, completed);
    if (device_.queue_depth) outstanding_.push(completed);
    return {now, completed};
  }

  // When the last request so far completes.
  double drained() const { return drained_; }

 private:
  // Caps are enforced over short intervals, so a pause earns this much of a burst. This is the
  // interval of Linux's own throttle.
  static constexpr double kBurstSeconds = 0.1;

  // Returns when all of the extent is on the volume.
  double Touch(Extent extent, double now) {
    double loaded = now;
    if (device_.first_touch_seconds == 0) return loaded;
    const BlockNumber last = (extent.end() - 1) / kSnapshotChunkBlocks;
    for (BlockNumber chunk = extent.first / kSnapshotChunkBlocks; chunk <= last; ++chunk) {
      double& due = loaded_at_[{extent.file, chunk}];
      if (due == 0) due = now + device_.first_touch_seconds;
      loaded = std::max(loaded, due);
    }
    return loaded;
  }

  const DeviceFigures device_;
  // The moments up to which each cap's allowance has been spent.
  double requests_paid_ = 0;
  double bytes_paid_ = 0;
  double last_start_ = 0;
  double drained_ = 0;
  std::priority_queue<double, std::vector<double>, std::greater<>> outstanding_;
  FlatMap<PageId, double> loaded_at_;
};

}  // namespace walahead
