#include "status/estimator.h"

#include <cmath>

#include "base/free_memory.h"
#include "storage/disk_trial.h"

namespace walahead {
namespace {

// The pause after a forecast, for each second that it took. One that was wrong is renewed sooner.
constexpr double kRest = 200;
constexpr double kShortRest = 20;
constexpr double kLeastRestSeconds = 2;
// A recovery that is over sooner has no use for a forecast, and none of a core to spare for one.
constexpr double kFirstForecastSeconds = 3;
// Of the time that a forecast may take.
constexpr double kObstacleShare = 0.25;
// Reading for less than this hardly shows in the device's counts.
constexpr double kDisturbingSeconds = 0.1;
constexpr double kTrialSeconds = 0.6;
constexpr double kRecheckFilesSeconds = 2;
// The page cache needs some room even where none seems to be free.
constexpr uint64_t kLeastCacheBytes = uint64_t{16} << 20;

// `device` sets the clock by which dirty pages grow old.
Scenario ScenarioOf(const ServerSnapshot& server, const DeviceFigures& device) {
  const RecoverySettings& settings = *server.settings;
  const BlockDevice volume(server.pgdata);
  const uint64_t free = FreeMemory("", server.startup ? Concat(server.startup->pid) : "self");
  return {.policy = settings.prefetches ? "window" : "off",
          .server = {static_cast<uint32_t>(settings.shared_buffers / kBlockSize),
                     settings.io_concurrency, static_cast<uint32_t>(settings.decode_buffer)},
          .disk = {.device = {device.iops, device.bytes_per_second},
                   .request_bytes = volume.merge_bytes(),
                   .readahead_bytes = volume.readahead_bytes(),
                   .large_folios = HasLargeFolios(server.pgdata),
                   .cache_bytes = std::max(free, kLeastCacheBytes)}};
}

// A running server that has met one of these shows it by waiting in one of those ways.
bool Shows(std::optional<Cause> cause, std::string_view obstacle) {
  if (obstacle == "low-setting") return IsAnyOf(cause, {Cause::kPause, Cause::kUnknown});
  return obstacle == "timeline-fork" && IsAnyOf(cause, {Cause::kNotStreaming, Cause::kArchive});
}

}  // namespace

void Estimator::Renew(const Snapshot& server, Task& task) {
  ForgetIfRestarted(*server);
  StartReadingIfDue(server);
  if (reading_.valid()) {
    while (reading_.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
      task.ThrowIfCancelled();
    for (std::string& warning : FinishReading()) task.Warn(std::move(warning));
    if (const auto& forecast = outlook_.forecast) {
      task.Note("the WAL that can be seen ends at ", FormatLsn(forecast->end_of_wal.lsn), "; ",
                std::lround(100 * forecast->read_share), "% of what is left was read to weigh it");
    }
  }
  if (!Estimate(*server).needs_disk_speed || std::exchange(has_tried_disk_, true)) return;
  try {
    const TrialResult disk = TryDisk(server->pgdata + "/base", kTrialSeconds, task);
    learner_.SetDisk(
        {disk.iops, disk.bytes_per_second, disk.latency_seconds + disk.first_touch_seconds});
    task.Note("the disk was tried, and gave ", std::lround(disk.iops), " IOPS and ",
              std::lround(disk.bytes_per_second) >> 20, " MiB/s");
  } catch (const Error& error) {
    task.ThrowIfCancelled();
    task.Note("the disk could not be tried: ", error.what());
  }
  learner_.IgnoreSamplesBefore(WallSeconds());
}

void Estimator::RenewInBackground(const Snapshot& server) {
  ForgetIfRestarted(*server);
  if (reading_.valid() && reading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    FinishReading();
  // Reading WAL takes cache too, and while replay stands still only a target is worth that.
  const bool seeks_target = server->settings->target && !progress_.end;
  if (server->is_recovering() && server->at - first_seen_at_ >= kFirstForecastSeconds &&
      (seeks_target || !server->stands_still())) {
    StartReadingIfDue(server);
  }
}

Progress Estimator::Estimate(const ServerSnapshot& server) {
  ForgetIfRestarted(server);
  static const Forecast kNone;
  if (server.is_recovering())
    learner_.Learn(server, outlook_.forecast ? *outlook_.forecast : kNone);
  outlook_.obstacle = FirstObstacle(server);
  outlook_.sees_archive = !options_.wal.paths.empty();
  return progress_ = ProgressOf(server, outlook_, learner_);
}

void Estimator::ForgetIfRestarted(const ServerSnapshot& server) {
  const std::tuple subject(server.generation, server.startup,
                           server.state == ServerState::kStopped);
  if (std::exchange(subject_, subject) == subject) return;
  first_seen_at_ = server.at;
  outlook_ = {};
  progress_ = {};
  obstacles_in_wal_.clear();
  files_due_ = read_at_ = read_seconds_ = 0;
  reading_is_stale_ = true;
}

void Estimator::StartReadingIfDue(const Snapshot& server) {
  const bool has_wal_ahead = server->is_recovering() ? server->activity.cause != Cause::kCaughtUp
                                                     : server->state == ServerState::kStopped;
  const double rest = read_seconds_ * (progress_.is_overrun ? kShortRest : kRest);
  if (reading_.valid() || !has_wal_ahead ||
      server->at < read_at_ + std::max(rest, kLeastRestSeconds))
    return;
  if (server->startup)
    learner_.SetCaps(
        ReadIoCaps(BlockDevice(server->pgdata).disk_number(), Concat(server->startup->pid)));
  reading_is_stale_ = false;
  reading_ = std::async(std::launch::async, [this, server, earlier = outlook_,
                                             disk = learner_.speeds(kUsualDisk).writing] {
    return ReadWal(*server, earlier, disk);
  });
}

// On a thread of its own, so it changes no member but the task.
Estimator::Reading Estimator::ReadWal(const ServerSnapshot& server, Outlook earlier,
                                      const DeviceFigures& disk) {
  const RecoverySettings& settings = *server.settings;
  const auto target = settings.target ? settings.target->in_wal : std::nullopt;
  const double began = WallSeconds();
  Reading reading{std::move(earlier)};

  // A crash recovery that has begun has nothing left to meet.
  if (settings.restores || !server.is_recovering()) {
    SourceOptions wal = WalOf(server);
    wal.target = target;
    if (!settings.restore_command) wal.paths = {server.pgdata};
    // A server that has paused at its target is just past it, and the segment that its process
    // shows may be far ahead of replay.
    const uint32_t segment_size = server.control.segment_size;
    if (server.source == PositionSource::kSql)
      wal.start = std::max(server.redo + segment_size, server.position) - segment_size;
    const double seconds = options_.budget_seconds * (server.is_recovering() ? kObstacleShare : 1);
    try {
      const Landmarks landmarks = FindLandmarks(wal, seconds, reading_task_);
      reading.obstacles = FindObstacles(DataDirectory(server.pgdata, wal.assume_version),
                                        QueryFor(server), &landmarks);
    } catch (const Error&) {
      // WAL that cannot be read shows nothing for certain. The forecast says what is wrong with it.
    }
    reading.warnings = reading_task_.TakeWarnings();
  }

  Outlook& outlook = reading.outlook;
  if (server.is_recovering()) {
    const TargetSearch searched = outlook.forecast ? outlook.forecast->target : TargetSearch();
    const std::optional<Lsn> stop = target && target->lsn ? target->lsn : searched.found;
    const Lsn first = server.activity.cause == Cause::kPause ? 0 : server.position;
    try {
      outlook.at = WallSeconds();
      outlook.forecast = MakeForecast(
          {WalOf(server), ScenarioOf(server, disk), server.position, stop,
           stop ? std::nullopt : target, searched.searched != 0 ? searched.searched : first,
           DirtyBytes(), options_.budget_seconds},
          reading_task_);
      if (searched.found) outlook.forecast->target = searched;
      outlook.position = server.position;
      outlook.failure.reset();
    } catch (const std::exception& error) {
      outlook.failure = error.what();
    }
    reading_task_.TakeWarnings();
  }
  reading.ended_at = WallSeconds();
  reading.seconds = reading.ended_at - began;
  return reading;
}

// Returns its warnings.
std::vector<std::string> Estimator::FinishReading() {
  Reading reading = reading_.get();
  if (reading.seconds > kDisturbingSeconds) learner_.IgnoreSamplesBefore(reading.ended_at);
  if (reading_is_stale_) return {};
  outlook_ = std::move(reading.outlook);
  obstacles_in_wal_ = std::move(reading.obstacles);
  read_at_ = reading.ended_at;
  read_seconds_ = reading.seconds;
  return std::move(reading.warnings);
}

std::optional<Obstacle> Estimator::FirstObstacle(const ServerSnapshot& server) {
  const bool is_stopped = server.state == ServerState::kStopped;
  if (!is_stopped && (!server.is_recovering() || server.phase == Phase::kCheckpoint))
    return std::nullopt;
  if (is_stopped && !obstacles_in_wal_.empty()) return obstacles_in_wal_.front();

  const std::optional<Cause> cause = server.activity.cause;
  const bool may_have_met =
      is_stopped || Shows(cause, "low-setting") || Shows(cause, "timeline-fork");
  if (may_have_met && server.at >= files_due_) {
    files_due_ = server.at + kRecheckFilesSeconds;
    try {
      obstacles_in_files_ = FindObstacles(DataDirectory(server.pgdata, options_.wal.assume_version),
                                          QueryFor(server));
    } catch (const Error&) {
      obstacles_in_files_.clear();
    }
  }
  for (const Obstacle& obstacle : obstacles_in_files_) {
    if (is_stopped || Shows(cause, obstacle.code)) return obstacle;
  }
  const auto certain = std::ranges::find_if(obstacles_in_wal_, &Obstacle::is_certain);
  return certain == obstacles_in_wal_.end() ? std::nullopt : std::optional(*certain);
}

SourceOptions Estimator::WalOf(const ServerSnapshot& server) const {
  return WalForRecovery(server.pgdata, *server.settings, options_.wal);
}

ObstacleQuery Estimator::QueryFor(const ServerSnapshot& server) const {
  return {options_.places, !options_.wal.paths.empty(),
          server.state == ServerState::kStopped ? std::nullopt : std::optional(server.position),
          server.sql ? server.sql->settings : Settings()};
}

}  // namespace walahead
