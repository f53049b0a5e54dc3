// The latest samples of a recovering server, and the rates and shares that they add up to.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "server/cause.h"
#include "storage/block_device.h"

namespace walahead {

struct Sample {
  // In WallSeconds.
  double at = 0;
  Cause cause = Cause::kUnknown;
  // It waits for a disk, even if the kernel hides for which file.
  bool is_in_disk_wait = false;
  Lsn position = 0;
  // The rest are totals, and 0 where they cannot be seen.
  Lsn received = 0;
  double cpu_seconds = 0;
  // Of the data directory's device; failing that, of the startup process.
  BlockDevice::Totals io;
};

// Replay got from one position to another in this time.
struct ReplayPace {
  Lsn from;
  Lsn to;
  double seconds;

  double bytes() const { return static_cast<double>(to - from); }
};

class SampleWindow {
 public:
  void Add(const Sample& sample);

  const std::deque<Sample>& all() const { return samples_; }
  bool empty() const { return samples_.empty(); }
  double seconds() const { return empty() ? 0 : samples_.back().at - samples_.front().at; }

  // These have no moves.
  SampleWindow Since(double moment) const;
  SampleWindow Recent() const;

  // When replay was last seen to move.
  std::optional<double> moved_at() const;
  std::optional<ReplayPace> pace() const;

  // How much a total has grown. `total` is a member of Sample, or of its `io`.
  template <typename Total>
  double Growth(Total Sample::* total) const {
    const bool is_seen = !empty() && samples_.front().*total > 0;
    return is_seen ? Difference(samples_.front().*total, samples_.back().*total) : 0;
  }
  double Growth(uint64_t BlockDevice::Totals::* total) const {
    return empty() ? 0 : Difference(samples_.front().io.*total, samples_.back().io.*total);
  }

  // Of the time.
  double Share(std::initializer_list<Cause> causes) const;
  // The part of the unknown share in which it waits for a disk.
  double HiddenDiskShare() const;
  // The one with the largest share.
  std::optional<Cause> MainCause() const;

 private:
  template <typename Total>
  static double Difference(Total first, Total last) {
    return last > first ? static_cast<double>(last - first) : 0;
  }

  std::map<Cause, double> Shares() const;

  std::deque<Sample> samples_;
  // The samples that found a new position.
  std::deque<Sample> moves_;
};

}  // namespace walahead
