#include "replay/modelled_server.h"

#include <algorithm>

#include "cluster/releases.h"

namespace walahead {
namespace {

// Round figures for one core of a current server; docs/model.md states them too. They
// decide only how long redo takes when the disk keeps up.
constexpr double kRecordSeconds = 0.5e-6;
constexpr double kWalByteSeconds = 1e-9;
constexpr double kBufferScanSeconds = 5e-9;
constexpr SystemCosts kSystemCosts{.page = 5e-6, .request = 5e-6, .advice = 1e-6};

// What the default max_wal_size and checkpoint_completion_target come to.
constexpr uint64_t kRestartpointBytes = uint64_t{512} << 20;

DiskModel DiskOf(const Scenario& scenario) {
  DiskModel disk = scenario.disk;
  disk.costs = {kSystemCosts.page * scenario.cpu_scale,
                scenario.request_seconds.value_or(kSystemCosts.request * scenario.cpu_scale),
                kSystemCosts.advice * scenario.cpu_scale};
  disk.outside_prefetcher = scenario.is_merged();
  return disk;
}

ModelledDisk::Hooks WithClock(ModelledDisk::Hooks hooks, std::function<double()> busy_seconds) {
  hooks.busy_seconds = std::move(busy_seconds);
  return hooks;
}

}  // namespace

ModelledServer::ModelledServer(const Scenario& scenario, Surroundings surroundings, Task& task)
    : version_(surroundings.wal.version),
      segment_size_(surroundings.wal.usual_segment_size()),
      cpu_scale_(scenario.cpu_scale),
      supply_(scenario.supply),
      disk_(DiskOf(scenario), std::move(surroundings.files), std::move(surroundings.sizes),
            WithClock(std::move(surroundings.hooks), [this] { return RedoSeconds(); })),
      pool_(disk_, scenario.server.shared_buffers, BufferPool::Frames::kNone),
      redo_(pool_, task) {
  redo_.Imitate(version_);
  PrefetcherSettings prefetcher = scenario.server.ForPrefetcher(version_);
  prefetcher.decisions = surroundings.decisions;
  policy_ = (scenario.own_policy ? Checked(scenario.own_policy) : NamedPolicy(scenario.policy))(
      {redo_, prefetcher, scenario.planner, surroundings.open_wal, scenario.disk.cache_bytes,
       /*modelled=*/true});
}

double ModelledServer::scan_seconds() const {
  const RedoProgress& done = progress();
  const uint64_t scans =
      done.buffer_scans + (ReleaseOf(version_).avoids_buffer_scans ? 0 : done.avoidable_scans);
  return cpu_scale_ * static_cast<double>(scans * pool_.capacity()) * kBufferScanSeconds;
}

double ModelledServer::RedoSeconds() const {
  const RedoProgress& done = progress();
  return scan_seconds() + cpu_scale_ * (static_cast<double>(done.records) * kRecordSeconds +
                                        static_cast<double>(done.wal_bytes) * kWalByteSeconds);
}

void ModelledServer::Feed(const BatchPtr& batch) {
  if (!start_) start_ = restartpoint_ = batch->records.front().lsn;
  AwaitSegments(batch->records.back().end);
  policy_->Feed(batch);
  MakeRestartpoint(*batch);
}

void ModelledServer::AwaitSegments(Lsn end) {
  if (supply_.fetch_seconds == 0) return;
  for (; segments_ <= (end - 1) / segment_size_ - *start_ / segment_size_; ++segments_) {
    disk_.SleepUntil(supply_.ReadyAt(segments_, disk_.Now()));
    if (!supply_.shares_disk) continue;
    // A segment that was fetched ahead has been written meanwhile, unless the disk is behind.
    const double synced = disk_.WriteSegment(segment_size_);
    disk_.SleepUntil(supply_.interval_seconds ? std::exchange(segment_synced_, synced) : synced);
  }
}

void ModelledServer::MakeRestartpoint(const RecordBatch& batch) {
  const Lsn end = batch.records.back().end;
  if (end < restartpoint_ + kRestartpointBytes || std::ranges::none_of(batch.records, IsCheckpoint))
    return;
  restartpoint_ = end;
  pool_.Flush();
  disk_.StartSync();
}

void ModelledServer::Open() {
  disk_.SleepUntil(disk_.Now() + supply_.SecondsAfterRedo());
  pool_.Checkpoint();
}

}  // namespace walahead
