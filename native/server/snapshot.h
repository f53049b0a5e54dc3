// All that is known of a server at one moment. ServerMonitor makes these.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/control_file.h"
#include "server/recovery_settings.h"
#include "server/samples.h"
#include "server/spool_status.h"
#include "server/wal_stream.h"

namespace walahead {

enum class ServerState { kStopped, kRecovering, kPrimary };

// Best first. Never the receive position, which on a lagging standby is far ahead of replay.
enum class PositionSource {
  // Exact, but only a consistent hot standby answers.
  kSql,
  // The segment that the startup process reads, from its title or its open files.
  kProcess,
  // A lower bound from pg_control, which stands still in crash recovery.
  kControl,
};

// The server renames each segment that it fetches into place, so the times of the files in pg_wal
// show how fast the archive has been, however briefly we watch.
struct RestoredSegments {
  // The start of the latest, and when it came.
  Lsn latest;
  double at;
  // Nothing until there have been two.
  std::optional<ReplayPace> pace;
};

// What a recovery is doing, as of its latest sample.
struct ReplayActivity {
  SampleWindow samples;
  Evidence evidence;
  // What has held replay back most in the last few seconds, and the process to blame.
  std::optional<Cause> cause;
  std::optional<pid_t> culprit_pid;
  std::optional<std::string_view> stream_fault;
  // Nothing if the segment that is being replayed did not come from the archive.
  std::optional<RestoredSegments> restored;
  // When this recovery began, and when it last wrote pg_control.
  std::optional<double> began_at;
  std::optional<double> control_written_at;
  // This recovery began with a backup_label.
  bool restores_backup = false;
};

// Times are in WallSeconds.
struct ServerSnapshot {
  bool is_recovering() const {
    return state == ServerState::kRecovering && phase != Phase::kStopping;
  }
  bool accepts_connections() const;
  bool uses_direct_io() const { return direct_io.value_or(settings->direct_io); }
  // Until replay is seen, the files may not yet hold the server's command line.
  bool prefetches() const { return source != PositionSource::kControl && settings->prefetches; }
  // Whether the server fetches ahead through walahead-restore, or is set to.
  bool uses_walahead_restore() const { return spool || settings->uses_walahead_restore; }
  // Replay has WAL, and waits for something else. It may be so until the first sample.
  bool stands_still() const;
  Lsn SegmentEnd(Lsn lsn) const { return AlignUp(lsn + 1, control.segment_size); }

  double at = 0;
  std::string pgdata;
  // Goes up when the data directory is replaced by another.
  uint64_t generation = 0;
  ControlFile control;
  // From backup_label if there is one.
  Lsn redo = 0;
  // From its files, unless the server has said otherwise.
  std::shared_ptr<const RecoverySettings> settings;

  ServerState state = ServerState::kStopped;
  Phase phase = Phase::kStopped;
  // As in PidFile.
  std::string postmaster_status;
  // postmaster.pid names this process, which has either died or is hidden from us.
  std::optional<pid_t> unseen_pid;
  std::optional<ProcessId> startup;
  // Whether its files are open for direct I/O, if that can be seen.
  std::optional<bool> direct_io;

  // Replay has got at least this far. For a stopped server, it will begin here.
  Lsn position = 0;
  PositionSource source = PositionSource::kControl;
  Timeline timeline = 0;
  // Nothing without a connection, and then perhaps why one was refused.
  std::optional<SqlAnswer> sql;
  std::optional<std::string> sql_refusal;
  WalStream stream;
  std::optional<SpoolStatus> spool;
  // Empty unless it is recovering.
  ReplayActivity activity;
};

}  // namespace walahead
