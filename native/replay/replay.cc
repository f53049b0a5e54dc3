#include "walahead/replay/replay.h"

#include <algorithm>
#include <ctime>

#include "base/clock.h"
#include "base/free_memory.h"
#include "replay/scratch.h"
#include "replay/yardstick.h"

namespace walahead {
namespace {

double CpuSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

ReplayOptions OnAvailableCores(ReplayOptions options, Task& task) {
  if (options.pipeline && AvailableCores() < 2) {
    task.Warn(
        "this process has one core, by its affinity or its cgroup's quota, so the pipeline is "
        "off.");
    options.pipeline = false;
  }
  return options;
}

SourceOptions WithThreads(SourceOptions options, bool pipeline) {
  options.threads = pipeline ? 1 : 0;
  options.spare_cores_only = true;
  return options;
}

// The I/O of a run, as the kernel counts it.
class IoMeter {
 public:
  explicit IoMeter(const BlockDevice& device)
      : device_(device),
        device_before_(device.SettledTotals()),
        bytes_before_(ProcessReadBytes()) {}

  void CountWrites(RunResult& result) const {
    const auto device = device_.totals();
    if (!device || !device_before_) return;
    result.writes = device->writes - device_before_->writes;
    result.write_bytes = device->write_bytes - device_before_->write_bytes;
  }

  void CountReads(RunResult& result, Task& task) const {
    const auto device = device_.SettledTotals();
    const auto bytes = ProcessReadBytes();
    if (device && device_before_) result.reads = device->reads - device_before_->reads;
    if (bytes && bytes_before_) result.read_bytes = *bytes - *bytes_before_;
    if (!result.reads || !result.read_bytes) return;
    // The file system's own metadata accounts for a little.
    constexpr uint64_t kSlackBytes = uint64_t{1} << 20;
    if (device->read_bytes - device_before_->read_bytes >
        *result.read_bytes * 21 / 20 + kSlackBytes) {
      task.Warn(Spelled(
          "something else was reading from the scratch device, so the read counts are too high "
          "and the times may be. Try again when it is quiet, or add --repeat 3."));
    }
  }

 private:
  const BlockDevice& device_;
  const std::optional<BlockDevice::Totals> device_before_;
  const std::optional<uint64_t> bytes_before_;
};

}  // namespace

Replay::Replay(ReplayOptions options, Task& task)
    : options_(OnAvailableCores(std::move(options), task)),
      task_(task),
      survey_(WithThreads(options_.wal, options_.pipeline), task),
      scratch_(std::make_unique<Scratch>(options_.scratch, survey_,
                                         survey_.Sizes(options_.size_guess), task)) {}

std::unique_ptr<RecordSource> Replay::OpenWal(Detail detail) const {
  SourceOptions wal = survey_.same_range();
  wal.detail = detail;
  return OpenSource(wal, task_);
}

PlannerOptions Replay::Planner() const {
  PlannerOptions planner = options_.planner;
  planner.request_bytes = options_.request_bytes.value_or(scratch_->device().merge_bytes());
  // Direct reads wait in the staging area, which also holds bridged blocks until they are
  // overwritten.
  if (options_.direct)
    planner.max_cache_bytes =
        std::min(planner.max_cache_bytes, kStagingBlocks * kBlockSize * 3 / 4);
  return planner;
}

RunResult Replay::Run(const std::string& name, const PolicyFactory& make_policy,
                      const SourceWrapper& wrap) {
  scratch_->Reset();
  RunResult result;
  {
    FileStorage storage(scratch_->paths(),
                        {.engine = options_.engine,
                         .direct = options_.direct,
                         .pread_threads = kMergedInFlight,
                         .writable = true},
                        survey_.files());
    BufferPool pool(storage, options_.server.shared_buffers);
    pool.Reserve(survey_.touched_pages());
    Redo redo(pool, task_);
    redo.Imitate(survey_.info().version);
    const std::unique_ptr<Policy> policy =
        Checked(make_policy)({redo, options_.server.ForPrefetcher(survey_.info().version),
                              Planner(), [this] { return OpenWal(Detail::kEffects); }});
    std::unique_ptr<RecordSource> source = OpenWal(Detail::kImages);
    if (wrap) source = wrap(std::move(source));

    const IoMeter meter(scratch_->device());
    const double began = MonotonicSeconds();
    const double cpu_before = CpuSeconds();
    ForEachBatch(*source, task_, "replaying with " + name,
                 [&](const BatchPtr& batch) { policy->Feed(batch); });
    policy->Finish();
    result.seconds = MonotonicSeconds() - began;
    result.cpu_seconds = CpuSeconds() - cpu_before;
    result.counters = policy->counters();
    result.pipeline = source->pipeline_times();
    if (redo.progress().records != survey_.records()) {
      throw Error(ErrorCode::kWalMissing, "the WAL after ", FormatLsn(redo.progress().lsn),
                  " has gone since it was first read: ", source->end().detail,
                  ". A running server recycles its segments, so replay a copy or a trace.");
    }

    // Prefetches that redo never waited for are reads all the same.
    storage.Drain();
    const double drained = MonotonicSeconds() - began;
    meter.CountReads(result, task_);
    const double checkpoint_began = MonotonicSeconds();
    pool.Checkpoint();
    result.seconds_until_open = drained + (MonotonicSeconds() - checkpoint_began) +
                                options_.supply.SecondsFor(survey_.segments());
    meter.CountWrites(result);
  }
  result.digest = scratch_->Digest();
  return result;
}

// The kernel's readahead may make larger requests than the planner does.
Replay::~Replay() = default;

uint64_t Replay::scratch_bytes() const { return scratch_->bytes(); }

Yardstick Replay::LeastReads() const {
  const uint64_t cache_blocks = options_.direct ? kStagingBlocks : FreeMemory() / kBlockSize;
  const ReadLimits limits{options_.server.shared_buffers + cache_blocks,
                          static_cast<uint32_t>(scratch_->device().advice_bytes() / kBlockSize),
                          scratch_->warm()};
  return FindLeastReads(*OpenWal(Detail::kEffects), survey_, options_.size_guess, limits, task_);
}

}  // namespace walahead
