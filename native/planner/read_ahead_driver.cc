#include "planner/read_ahead_driver.h"

#include <filesystem>

namespace walahead {
namespace {

// More WAL than a planner reads between two reports of where it is.
constexpr uint64_t kPastFailureBytes = uint64_t{64} << 20;
// Between looks at whether its turn, or the time for another try, has come.
constexpr double kStandbySeconds = 0.1;

ReplayState ReplayStateOf(const ServerSnapshot& server) {
  const RecoverySettings& settings = *server.settings;
  const auto& spool = server.spool;
  return {.lookahead = server.prefetches() ? settings.lookahead : 0,
          .vague_position = server.source != PositionSource::kSql,
          .syncs_at_end = settings.syncs && !settings.is_standby,
          .stands_still = server.stands_still(),
          .archive_has_ended = spool && FigureOf(*spool, "segmentsLeft")};
}

// What a planner is made for. Past a timeline switch it may have read abandoned WAL.
auto PremisesOf(const ServerSnapshot& server, const ReadAheadOptions& options) {
  const auto& target = server.settings->target;
  return std::tuple(server.generation, server.timeline, options.planner.shared_buffers,
                    options.wal.restore_command, options.wal.timeline, target ? target->text : "");
}

PlannerStatus StatusOf(const ClusterReadAhead& read_ahead, bool idle) {
  const ReadPlanner& planner = read_ahead.planner();
  const Scout& scout = read_ahead.scout();
  PlannerStatus status{.idle = idle,
                       .scanned = scout.scanned(),
                       .warmed = planner.first_pending().value_or(scout.scanned()),
                       .full = scout.full() || planner.window().full() || read_ahead.holds_back(),
                       .max_cache_bytes = read_ahead.max_cache_bytes(),
                       .budget_bytes = planner.memory().bytes(),
                       .outgrown = planner.memory().outgrown(),
                       .pending_blocks = planner.pending_blocks(),
                       .needed_blocks = planner.counters()[Outcome::kPrefetch],
                       .wasted_prefetches = planner.window().wasted_prefetches(),
                       .residency_known = planner.residency_known()};
  if (scout.end() != nullptr) status.waiting_for = scout.end()->detail;
  if (const DiskEstimator* disk = planner.disk()) {
    status.iops = disk->iops();
    status.bytes_per_second = disk->bytes_per_second();
  }
  if (const auto* archive = read_ahead.archive()) status.fetch_trouble = archive->account().trouble;
  return status;
}

ReadAheadTotals Plus(ReadAheadTotals totals, const ClusterReadAhead& read_ahead) {
  const ReadPlanner& planner = read_ahead.planner();
  totals.blocks += planner.counters()[Outcome::kPrefetch];
  totals.cached_blocks += planner.counters()[Outcome::kHit];
  totals.evicted_blocks += planner.window().evicted_blocks();
  totals.released_blocks += planner.released_blocks();
  totals.written_blocks += planner.written_blocks();
  totals.reads += planner.reads();
  totals.read_bytes += planner.read_bytes();
  if (const auto* archive = read_ahead.archive()) {
    totals.fetches += archive->account().fetched;
    totals.failed_fetches += archive->account().failed;
  }
  return totals;
}

}  // namespace

ReadAheadDriver::ReadAheadDriver(DriverOptions options)
    : options_(std::move(options)), thread_([this] { Run(); }) {}

ReadAheadDriver::~ReadAheadDriver() {
  task_.Cancel();
  Update(nullptr);
  thread_.join();
}

void ReadAheadDriver::Update(Snapshot server) {
  const std::lock_guard lock(mutex_);
  const bool is_stopped = server && server->state == ServerState::kStopped;
  const bool is_same_directory = server && server_ && server->generation == server_->generation;
  const bool is_warm = status_.planner && status_.planner->idle;
  warms_stopped_server_ = is_stopped && (!is_same_directory || (warms_stopped_server_ && !is_warm));
  status_.has_work = server && HasWork(*server);
  if (!status_.has_work) status_.failure.reset();
  // What failed before the server started may have been a copy that was not whole yet.
  if (!is_same_directory || server->state != server_->state) retry_.Reset();
  server_ = std::move(server);
  has_news_ = true;
  changed_.notify_one();
}

ReadAheadStatus ReadAheadDriver::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

bool ReadAheadDriver::HasWork(const ServerSnapshot& server) const {
  if (is_one_pass()) return true;
  // With direct I/O our reads would only take the disk's time from the server.
  return !server.uses_direct_io() &&
         (server.state == ServerState::kRecovering || warms_stopped_server_);
}

ReadAheadOptions ReadAheadDriver::OptionsFor(const ServerSnapshot& server) const {
  const RecoverySettings& settings = *server.settings;
  ReadAheadOptions options = options_.given;
  SourceOptions& wal = options.wal;
  options.planner.shared_buffers =
      std::min<uint64_t>(settings.shared_buffers / kBlockSize, Horizon::kMaxMisses);
  wal.pgdata = server.pgdata;
  wal.paths.push_back(server.pgdata);
  wal.timeline_is_clusters = !wal.timeline;
  if (!wal.timeline) wal.timeline = settings.timeline;
  if (settings.target && wal.end == kMaxLsn) wal.target = settings.target->in_wal;

  // The spool of walahead-restore lies in pg_wal, where the planner finds it like any other WAL.
  if (!may_fetch_ || (server.uses_walahead_restore() && !is_one_pass())) {
    wal.restore_command.clear();
  } else if (options_.runs_cluster_command) {
    wal.restore_command = ClusterRestoreCommand(server.pgdata, settings);
    wal.restore_pgdata = std::filesystem::canonical(server.pgdata);
  }
  return options;
}

// Null if there is nothing to do.
ReadAheadDriver::Snapshot ReadAheadDriver::TakeWork() {
  const std::lock_guard lock(mutex_);
  has_news_ = false;
  return status_.has_work && retry_.is_over() ? server_ : nullptr;
}

void ReadAheadDriver::AwaitNews(std::optional<double> seconds) {
  std::unique_lock lock(mutex_);
  const auto has_news = [this] { return has_news_ || task_.cancelled(); };
  if (!seconds) return changed_.wait(lock, has_news);
  changed_.wait_for(lock, std::chrono::duration<double>(*seconds), has_news);
}

void ReadAheadDriver::Run() {
  while (!task_.cancelled()) {
    const Snapshot server = TakeWork();
    if (!server) {
      AwaitNews(status().has_work ? std::optional(kStandbySeconds) : std::nullopt);
      continue;
    }
    try {
      std::optional<ReaderLock> lock;
      if (!options_.given.planner.dry_run) lock.emplace(server->pgdata, options_.reader);
      RunPlanner(server, lock);
    } catch (const Error& error) {
      NoteFailure(error, server->position);
    } catch (const std::exception& error) {
      NoteFailure(Error(ErrorCode::kIo, error.what()), server->position);
    }
    if (is_one_pass()) return;
    const std::lock_guard lock(mutex_);
    status_.planner.reset();
    status_.awaits_turn = false;
  }
}

// Returns when the server needs another planner, or none.
void ReadAheadDriver::RunPlanner(Snapshot first, const std::optional<ReaderLock>& lock) {
  const ReadAheadOptions options = OptionsFor(*first);
  const auto premises = PremisesOf(*first, options);
  std::optional<ClusterReadAhead> read_ahead;
  ReadAheadTotals earlier;
  Lsn position = first->position;
  for (Snapshot server = first, checked = first; server; server = TakeWork()) {
    if (std::exchange(checked, server) != server &&
        (server->position < position || PremisesOf(*server, OptionsFor(*server)) != premises)) {
      return;
    }
    position = server->position;
    if (lock && !lock->has_turn()) {
      read_ahead.reset();
      Report(nullptr, true, earlier);
      AwaitNews(kStandbySeconds);
      continue;
    }
    if (!read_ahead) {
      earlier = status().totals;
      read_ahead.emplace(options, task_);
    }
    const bool idle = is_one_pass() ? read_ahead->Step(server->redo)
                                    : read_ahead->Step(position, ReplayStateOf(*server));
    Report(&*read_ahead, idle, earlier);
    if (idle && is_one_pass()) return;
    if (idle) AwaitNews(read_ahead->patience_seconds());
  }
}

// With no planner, another reader has the turn.
void ReadAheadDriver::Report(const ClusterReadAhead* read_ahead, bool idle,
                             const ReadAheadTotals& earlier) {
  const std::lock_guard lock(mutex_);
  status_.awaits_turn = read_ahead == nullptr;
  status_.planner.reset();
  if (read_ahead != nullptr) {
    status_.planner = StatusOf(*read_ahead, idle);
    status_.totals = Plus(earlier, *read_ahead);
  }
  if (idle || status_.planner->scanned > failed_before_) {
    status_.failure.reset();
    retry_.Reset();
  }
}

void ReadAheadDriver::NoteFailure(const Error& error, Lsn position) {
  const std::lock_guard lock(mutex_);
  if (task_.cancelled()) return;
  ++status_.failures;
  if (error.code() == ErrorCode::kFileUsedUp && !is_one_pass()) {
    may_fetch_ = false;
    return task_.Warn(Concat(error.what(), " It is not run again."));
  }
  status_.failure = error;
  failed_before_ = (status_.planner ? status_.planner->scanned : position) + kPastFailureBytes;
  retry_.Fail();
}

}  // namespace walahead
