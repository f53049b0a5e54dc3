// Starts the write-back that the last checkpoint would wait for, while the disk has time for it.
//
// Only pages that the server has written for the last time are taken, and only in runs that would
// not have grown, so the disk makes no more requests than it would have.
#pragma once

#include <vector>

#include "planner/horizon.h"
#include "walahead/storage/page_set.h"
#include "walahead/storage/storage.h"

namespace walahead {

// A run of this many blocks is paid for in bytes, so it need not wait for its neighbours.
inline constexpr uint32_t kLongRun = 16;

class EarlyWriter {
 public:
  EarlyWriter(Storage& storage, const Horizon& horizon) : storage_(storage), horizon_(horizon) {}

  // Replay has passed this miss, and the horizon reaches the end of recovery.
  void Pass(const Miss& miss);

  // Starts a few writes, in file order.
  void Pump();

  bool idle() const { return runs_.empty() && !has_news_; }
  uint64_t written_blocks() const { return written_blocks_; }

 private:
  void ChooseRuns();

  Storage& storage_;
  const Horizon& horizon_;
  PageSet finished_;
  bool has_news_ = false;
  // The last is next.
  std::vector<Extent> runs_;
  uint64_t written_blocks_ = 0;
};

}  // namespace walahead
