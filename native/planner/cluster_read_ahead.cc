#include "planner/cluster_read_ahead.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/clock.h"
#include "cluster/wal_layout.h"
#include "storage/block_device.h"

namespace walahead {
namespace {

constexpr double kHoldFilesSeconds = 0.5;

// WAL that has just been replayed tells which pages the server holds, which the page cache does
// not: one restored from an image may never have been written. This much of it is cached, and is
// read in about a tenth of a second.
constexpr uint64_t kLookBackBytes = uint64_t{256} << 20;

// Only then is it certain that what the server has replayed is still in memory.
bool HasJustStarted(const DataDirectory& pgdata) {
  constexpr std::chrono::seconds kMoments(2);
  std::error_code error;
  const auto written = std::filesystem::last_write_time(pgdata.path() + "/postmaster.pid", error);
  return !error && std::filesystem::file_time_type::clock::now() - written < kMoments;
}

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
  options_.wal.archive = ArchiveFor(options_.wal, task);
}

bool ClusterReadAhead::Step(Lsn position, uint64_t max_cache_bytes, double seconds) {
  const double began = MonotonicSeconds();
  planner_.SetMaxCache(max_cache_bytes);
  planner_.Advance(position);
  if (!scout_) {
    const Lsn recent =
        position - (HasJustStarted(pgdata_) ? std::min(position, kLookBackBytes) : 0);
    StartAt(std::min(position, std::max(recent, pgdata_.control().redo)));
  }
  bool idle = false;
  do {
    if (Overtaken(position)) {
      task_.Note("replay has passed ", FormatLsn(scout_->scanned()),
                 ", so reading ahead jumps to it");
      StartAt(position);
    }
    scout_->Resume();
    idle = Work(position, began + seconds);
  } while (idle && Overtaken(position));

  if (idle || began - files_closed_ > kHoldFilesSeconds) {
    storage_.CloseFiles();
    planner_.ForgetOldFiles();
    files_closed_ = began;
  }
  return idle;
}

void ClusterReadAhead::StartAt(Lsn lsn) {
  options_.wal.start = lsn;
  std::unique_ptr<RecordSource> source = OpenSource(options_.wal, task_);
  scout_.emplace(std::move(source), planner_, options_.reach);
}

// WAL that we are waiting for may be gone for good once replay is past it.
bool ClusterReadAhead::Overtaken(Lsn position) const {
  return position > scout_->scanned() + (scout_->end() != nullptr ? kWalPageSize : kLookBackBytes);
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
