#include "planner/cluster_read_ahead.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "base/clock.h"
#include "base/free_memory.h"
#include "cluster/wal_layout.h"
#include "storage/block_device.h"

namespace walahead {
namespace {

constexpr double kStepSeconds = 0.02;
constexpr double kHoldFilesSeconds = 0.5;
// Under a memory limit, half of the room can go in a second as the server fills its buffers.
constexpr double kMemorySeconds = 0.2;
constexpr uint64_t kReserveBytes = uint64_t{32} << 20;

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

void ClusterReadAhead::MeasureMemory(double now, bool stands_still) {
  if (now < memory_due_ && !stands_still) return;
  memory_due_ = stands_still ? now : now + kMemorySeconds;
  const uint64_t room = FreeMemory();
  const uint64_t bytes = options_.max_cache_bytes.value_or(DefaultMaxCache(room));
  // Free memory is never the same twice.
  if (std::max(bytes, max_cache_bytes_) - std::min(bytes, max_cache_bytes_) > bytes / 8)
    max_cache_bytes_ = bytes;
  uint64_t allowed = max_cache_bytes_;
  holds_back_ = false;
  if (stands_still) {
    // The kernel begins to drop pages before all memory is used, and WAL is read in segments.
    const uint64_t reserve =
        room / 32 + uint64_t{2} * pgdata_.control().segment_size + kReserveBytes;
    const uint64_t spare = std::max(UnusedMemory(), reserve) - reserve;
    holds_back_ = spare < kReserveBytes;
    // The WAL may take as much again, and queries go on reading too.
    allowed = std::min(allowed, planner_.window().blocks() * kBlockSize + spare / 4);
  }
  planner_.memory().Set(allowed, room);
}

// The longer replay has stood still, the less often it is looked for.
std::optional<double> ClusterReadAhead::patience_seconds() const {
  if (!planner_.watching()) return std::nullopt;
  return std::clamp((MonotonicSeconds() - moved_at_) / 16, 0.001, 0.25);
}

bool ClusterReadAhead::Step(Lsn position, const ReplayState& replay) {
  const double began = MonotonicSeconds();
  const Lsn before = planner_.position();
  MeasureMemory(began, replay.stands_still);
  planner_.SetReplayState(replay);
  archive_has_ended_ = replay.archive_has_ended;
  planner_.Advance(position);
  if (!scout_) {
    const Lsn recent =
        position - (HasJustStarted(pgdata_) ? std::min(position, kLookBackBytes) : 0);
    StartAt(std::min(position, std::max(recent, pgdata_.control().redo)));
  }
  bool idle = holds_back_;
  for (bool works = !holds_back_; works; works = idle && Overtaken()) {
    if (Overtaken()) {
      task_.Note("replay has passed ", FormatLsn(scout_->scanned()),
                 ", so reading ahead jumps to it");
      StartAt(position);
    }
    scout_->Resume();
    idle = Work(began + kStepSeconds);
  }
  if (!idle || planner_.position() != before) moved_at_ = MonotonicSeconds();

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
bool ClusterReadAhead::Overtaken() const {
  return planner_.position() >
         scout_->scanned() + (scout_->end() != nullptr ? kWalPageSize : kLookBackBytes);
}

// Unless we see its archive too, the server may yet fetch a segment that is missing for us.
bool ClusterReadAhead::EndInSight() const {
  const EndOfWal* end = scout_->end();
  if (end == nullptr || end->fetching) return false;
  const bool sees_archive = options_.wal.paths.size() > 1 || archive() != nullptr;
  return end->reason != EndReason::kNoSegment || sees_archive || archive_has_ended_;
}

bool ClusterReadAhead::Work(double deadline) {
  do {
    task_.ThrowIfCancelled();
    const bool scanning = scout_->Scan();
    planner_.SetEndInSight(EndInSight());
    const uint64_t done = planner_.written_blocks() + planner_.released_blocks();
    planner_.Pump();
    if (scanning) continue;
    const bool fetching = scout_->end() != nullptr && scout_->end()->fetching;
    if (planner_.idle() && !fetching) return true;
    if (planner_.reading() || planner_.sweeping()) {
      planner_.AwaitOldest();
    } else if (planner_.written_blocks() + planner_.released_blocks() == done) {
      // Waiting for a restore command, for a write to end, or for max_iops to allow the next read.
      std::this_thread::sleep_for(ReadPlanner::kPacingPause);
      if (fetching) scout_->Resume();
    }
  } while (MonotonicSeconds() < deadline);
  return false;
}

}  // namespace walahead
