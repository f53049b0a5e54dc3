#include "server/sampler.h"

#include "base/clock.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// A busy stream always has some WAL on its way.
constexpr uint64_t kInTransitBytes = uint64_t{16} << 20;
constexpr int kMostRestoredSegments = 48;

std::optional<double> ControlWrittenAt(const ServerSnapshot& server,
                                       const StartupProcess& startup) {
  const auto written = startup.ChangedSinceStart(server.pgdata + "/global/pg_control");
  // After a quick restart, the last shutdown's write is too close to the process's start to tell.
  const auto options = StatIfPossible(server.pgdata + "/postmaster.opts");
  return options && written < SecondsOf(options->st_mtim) ? std::nullopt : written;
}

std::optional<bool> IsBehindStream(const ServerSnapshot& server) {
  const std::optional<Lsn> received = server.stream.received;
  if (received && server.source == PositionSource::kSql) return *received > server.position;
  if (server.source == PositionSource::kProcess && received > server.SegmentEnd(server.position))
    return true;
  return std::nullopt;
}

Evidence GatherEvidence(const ServerSnapshot& server,
                        const std::optional<StartupProcess>& startup) {
  const RecoverySettings& settings = *server.settings;
  const auto& [is_streaming, received, primary] = server.stream;
  Evidence evidence = startup ? Evidence::Of(*startup) : Evidence();
  evidence.phase = server.phase;
  if (settings.is_standby) {
    const bool trails = primary && primary->lsn > received.value_or(0) + kInTransitBytes;
    evidence.standby = {is_streaming, trails, settings.has_primary,
                        settings.restore_command.has_value()};
  }
  evidence.is_behind = IsBehindStream(server);
  evidence.has_apply_delay = settings.is_delayed;
  if (server.sql) evidence.sql = server.sql->wait;
  return evidence;
}

BlockDevice::Totals IoTotalsOf(const std::string& pgdata, pid_t startup) {
  if (const auto totals = BlockDevice(pgdata).totals()) return *totals;
  // There is no one device, as on NFS. Requests are not counted, so each page is taken as one.
  const uint64_t bytes = NumberIn(ProcessPath(startup, "io"), "read_bytes:").value_or(0);
  return {.reads = bytes / kBlockSize, .read_bytes = bytes};
}

// A pause or a stop holds until something ends it, so what came before says nothing of the present.
// Without SQL a pause is inferred from one sleep, which takes more samples to believe.
bool EndsOrBeginsStandstill(const ServerSnapshot& server, Cause cause) {
  const std::optional<Cause> usual = server.activity.samples.Recent().MainCause();
  if (!usual || usual == cause) return false;
  if (IsAnyOf(usual, {Cause::kPause, Cause::kFrozen}))
    return server.position != server.activity.samples.all().back().position;
  return cause == Cause::kFrozen ||
         (server.activity.evidence.sql && server.activity.evidence.sql->is_paused);
}

std::optional<Cause> RecentCause(const SampleWindow& samples) {
  const SampleWindow recent = samples.Recent();
  const std::optional<Cause> cause = recent.MainCause();
  // A write to the page cache waits for a read of the same page.
  const bool mostly_reads =
      recent.Growth(&BlockDevice::Totals::reads) > 4 * recent.Growth(&BlockDevice::Totals::writes);
  return cause == Cause::kWrites && mostly_reads ? Cause::kReads : cause;
}

std::optional<RestoredSegments> FindRestored(const ServerSnapshot& server,
                                             const StartupProcess& startup) {
  const uint32_t size = server.control.segment_size;
  const auto arrival = [&](Lsn start) {
    const std::string name = SegmentId::At(server.timeline, start, size).Name();
    return startup.ChangedSinceStart(Concat(server.pgdata, "/pg_wal/", name));
  };
  // A file of the name that it waits for is a recycled one. An exact position at a segment's start
  // is the end of the one before.
  const bool is_awaited = startup.title().value_or(StartupTitle()).awaits_segment &&
                          (server.source != PositionSource::kSql || server.position % size == 0);
  const Lsn latest = AlignDown(server.position, size) - (is_awaited ? size : 0);
  const std::optional<double> at = arrival(latest);
  if (!at) return std::nullopt;

  ReplayPace pace{latest, latest, 0};
  for (int count = 0; count < kMostRestoredSegments && pace.from >= size; ++count) {
    const std::optional<double> earlier = arrival(pace.from - size);
    if (!earlier || *at - *earlier < pace.seconds) break;
    pace = {pace.from - size, latest, *at - *earlier};
  }
  return RestoredSegments{latest, *at, pace.from < latest ? std::optional(pace) : std::nullopt};
}

}  // namespace

Phase PhaseOf(const ServerSnapshot& server, const std::optional<StartupProcess>& startup) {
  if (server.state == ServerState::kStopped) return Phase::kStopped;
  if (server.postmaster_status == "stopping") return Phase::kStopping;
  if (server.state == ServerState::kPrimary) return Phase::kOpen;
  const ClusterState state = server.control.state;
  const bool was_clean =
      state == ClusterState::kShutDown || state == ClusterState::kShutDownInRecovery;
  const bool is_down = was_clean || state == ClusterState::kShuttingDown;
  if (!startup) {
    if (state == ClusterState::kShuttingDown) return Phase::kCheckpoint;
    return is_down || state == ClusterState::kInProduction ? Phase::kStarting : Phase::kRedo;
  }
  const bool shows_position = server.source != PositionSource::kControl;
  if (shows_position && !is_down) return Phase::kRedo;
  // Until redo begins, pg_control tells of the server's last run.
  if (ControlWrittenAt(server, *startup)) return is_down ? Phase::kCheckpoint : Phase::kRedo;
  if (shows_position) return Phase::kRedo;
  return was_clean || !ChildrenOf(startup->pid()).empty() ? Phase::kStarting : Phase::kSyncing;
}

void TakeSample(ServerSnapshot& server, const std::optional<StartupProcess>& startup) {
  ReplayActivity& activity = server.activity;
  const pid_t pid = startup ? startup->pid() : 0;
  activity.evidence = GatherEvidence(server, startup);
  const Cause cause = CauseOf(activity.evidence);
  if (EndsOrBeginsStandstill(server, cause)) activity.samples = {};
  activity.samples.Add({WallSeconds(), cause, activity.evidence.state == 'D', server.position,
                        server.stream.received.value_or(0), CpuSecondsOf(pid).value_or(0),
                        IoTotalsOf(server.pgdata, pid)});
  activity.cause = RecentCause(activity.samples);

  if (activity.cause != Cause::kConflict) activity.culprit_pid.reset();
  if (activity.cause == Cause::kFrozen && startup) activity.culprit_pid = pid;
  if (activity.cause == Cause::kConflict && server.sql && server.sql->blocking_pid)
    activity.culprit_pid = server.sql->blocking_pid;
  activity.stream_fault =
      activity.cause == Cause::kNotStreaming ? StreamFaultOf(server.pgdata, pid) : std::nullopt;

  if (!startup) return;
  const bool uses_archive = server.settings->restore_command &&
                            server.stream.is_streaming != true &&
                            server.phase != Phase::kCheckpoint;
  activity.restored = uses_archive ? FindRestored(server, *startup) : std::nullopt;
  activity.began_at = startup->id().started_at();
  activity.control_written_at = ControlWrittenAt(server, *startup);
  activity.restores_backup =
      startup->ChangedSinceStart(server.pgdata + "/backup_label.old").has_value();
}

}  // namespace walahead
