#include "prefetch/cluster_read_ahead.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/clock.h"
#include "storage/block_device.h"
#include "wal/layout.h"

namespace walahead {
namespace {

constexpr double kHoldFilesSeconds = 0.5;

// Reading through this much WAL that has been replayed is cheaper than listing an archive again.
constexpr uint64_t kJumpBytes = uint64_t{32} << 20;

PlannerOptions PlannerFor(const ReadAheadOptions& options) {
  PlannerOptions planner = options.planner;
  planner.request_bytes =
      options.request_bytes.value_or(BlockDevice(options.wal.pgdata).merge_bytes());
  return planner;
}

}  // namespace

ClusterReadAhead::ClusterReadAhead(ReadAheadOptions options, Task& task)
    : options_(std::move(options)),
      task_(task),
      pgdata_(options_.wal.pgdata, options_.wal.assume_version),
      storage_([this](const RelationFork& fork) { return pgdata_.PathOf(fork); },
               {.random_access = true}),
      planner_(storage_, PlannerFor(options_)) {
  options_.wal.tail = !options_.wal_is_final;
}

bool ClusterReadAhead::Step(Lsn position, uint64_t max_cache_bytes, double seconds) {
  const double began = MonotonicSeconds();
  planner_.SetMaxCache(max_cache_bytes);
  planner_.Advance(position);
  // WAL that we are waiting for may be gone for good once replay is past it.
  if (!scout_ ||
      position > scout_->scanned() + (scout_->end() != nullptr ? kWalPageSize : kJumpBytes)) {
    options_.wal.start = position;
    std::unique_ptr<RecordSource> source = OpenSource(options_.wal, task_);
    scout_.emplace(std::move(source), planner_, options_.reach);
  }
  scout_->Resume();

  const bool idle = Work(position, began + seconds);
  if (idle || began - files_closed_ > kHoldFilesSeconds) {
    storage_.CloseFiles();
    planner_.ForgetOldFiles();
    files_closed_ = began;
  }
  return idle;
}

bool ClusterReadAhead::Work(Lsn position, double deadline) {
  do {
    task_.ThrowIfCancelled();
    const bool scanning = scout_->Scan(position);
    planner_.Pump();
    if (scanning) continue;
    const bool fetching = scout_->end() != nullptr && scout_->end()->fetching;
    if (planner_.idle() && !fetching) return true;
    if (planner_.reading()) {
      planner_.AwaitOldest();
    } else {
      // Waiting for a restore command, or for max_iops to allow the next read.
      std::this_thread::sleep_for(ReadPlanner::kPacingPause);
      if (fetching) scout_->Resume();
    }
  } while (MonotonicSeconds() < deadline);
  return false;
}

}  // namespace walahead
