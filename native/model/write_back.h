// When a modelled kernel writes its dirty pages.
//
// A flusher sweeps them in file order once there are too many or they are too old, and neighbours
// share a request. It runs beside redo, and is brought up to date whenever redo looks at the clock.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "model/disk_queue.h"
#include "walahead/storage/storage.h"

namespace walahead {

struct WriteCount {
  uint64_t writes = 0;
  uint64_t blocks = 0;
};

// Moments must not go down from call to call. Those that return one say when the caller may go on.
class WriteBack {
 public:
  WriteBack(DiskQueue& queue, uint32_t cache_blocks, uint32_t request_blocks);

  // Too many dirty pages hold the writer up.
  double Dirty(PageId page, double now);
  // Those pages will never be written.
  void Forget(Extent extent);
  // Takes all but this many pages as written already.
  void KeepAtMost(uint64_t blocks);

  void RunUntil(double now);
  // Has the flusher write everything, at its own pace.
  void StartSweep(double now);
  // As sync_file_range: waits only for room in the device's queue.
  double Start(Extent extent, double now);
  // As fsync of every file.
  double Sync(double now);

  // Writes a file that is no relation. Returns when that is complete.
  double WriteOther(uint32_t blocks, double now);

  const WriteCount& all() const { return all_; }
  // Those of at least half the largest request.
  const WriteCount& long_runs() const { return long_runs_; }

 private:
  bool FlusherHasWork() const;
  // When the flusher may submit its next request.
  double FlusherFreeAt() const;
  void FlushOne();
  // The first dirty run at or after `from` that fits a request, cut off at `end` in that file.
  std::optional<Extent> FindRun(PageId from, BlockNumber end = kInvalidBlock) const;
  DiskQueue::Ticket Submit(Extent run, double now);

  DiskQueue& queue_;
  const uint64_t background_blocks_;
  const uint64_t limit_blocks_;
  const uint32_t request_blocks_;
  // A bit for each page, by file and block / 64. No word is 0.
  std::map<PageId, uint64_t> dirty_;
  uint64_t dirty_blocks_ = 0;
  PageId cursor_;
  bool sweeping_ = false;
  double expires_at_;
  double clock_ = 0;
  // When the flusher's latest requests complete.
  std::deque<double> in_flight_;
  WriteCount all_;
  WriteCount long_runs_;
};

}  // namespace walahead
