#include "server/monitor.h"

#include "cluster/data_directory.h"
#include "server/sampler.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

constexpr double kRereadSettingsSeconds = 2;

// A server that was killed still says "in production" while it starts again.
bool SaysPrimary(const ServerSnapshot& server, const PidFile& file) {
  return server.control.state == ClusterState::kInProduction && !file.status.empty() &&
         file.status != "starting";
}

}  // namespace

ServerMonitor::Postmaster::Postmaster(PidFile pid_file, const ServerSnapshot& server,
                                      bool has_just_started)
    : file(std::move(pid_file)),
      pid(file.FindProcess(server.pgdata)),
      has_shown_life(has_just_started),
      first_control(server.control),
      replay(pid, server.control) {
  if (pid) receiver.emplace(*pid);
}

std::shared_ptr<const ServerSnapshot> ServerMonitor::Look(double sql_patience_seconds) try {
  ServerSnapshot server{.pgdata = options_.pgdata};
  const bool sample_is_due = MonotonicSeconds() >= sample_due_;
  ReadDataDirectory(server);
  ReadPidFile(server);
  // A backup says "in production" too, and its server may have become a hot standby meanwhile.
  const bool was_primary = previous_ && previous_->state == ServerState::kPrimary;
  if (postmaster_ && !was_primary && SaysPrimary(server, postmaster_->file))
    ReadDataDirectory(server);
  if (postmaster_) ReadState(server, sample_is_due, sql_patience_seconds);
  ReadSettings(server);
  ReadStream(server);
  server.spool = ReadSpoolStatus(server.pgdata, previous_ ? previous_->spool : std::nullopt);
  server.phase = PhaseOf(server, postmaster_ ? postmaster_->replay.startup() : std::nullopt);
  if (server.is_recovering()) ReadActivity(server, sample_is_due);
  server.at = WallSeconds();
  return previous_ = std::make_shared<const ServerSnapshot>(std::move(server));
} catch (const Error&) {
  identity_.clear();
  postmaster_.reset();
  throw;
}

void ServerMonitor::ReadDataDirectory(ServerSnapshot& server) {
  const DataDirectory pgdata(options_.pgdata, options_.assume_version);
  const ControlFile& control = server.control = pgdata.control();
  server.position = server.redo = pgdata.redo_point().lsn;
  server.timeline = control.timeline;
  // A clone has its source's identifier, but a server rewrites pg_control in place.
  const struct stat file = File::Open(options_.pgdata + "/global/pg_control", O_PATH).Stat();
  const std::string identity =
      Concat(file.st_dev, " ", file.st_ino, " ", control.system_id, " ", control.version);
  if (std::exchange(identity_, identity) != identity) {
    ++generation_;
    previous_.reset();
    postmaster_.reset();
  }
  server.generation = generation_;
}

void ServerMonitor::ReadPidFile(const ServerSnapshot& server) {
  std::optional<PidFile> file = PidFile::Read(options_.pgdata);
  if (!file || file->pid == 0) {
    postmaster_.reset();
  } else if (postmaster_ && postmaster_->file.pid == file->pid &&
             postmaster_->file.started_at == file->started_at) {
    postmaster_->file = std::move(*file);
  } else {
    postmaster_.emplace(std::move(*file), server, /*has_just_started=*/previous_ != nullptr);
  }
}

void ServerMonitor::ReadState(ServerSnapshot& server, bool samples, double sql_patience_seconds) {
  auto& [file, pid, has_shown_life, first, replay, receiver, session] = *postmaster_;
  const ControlFile& control = server.control;
  has_shown_life |= control.state != first.state || control.redo != first.redo ||
                    control.min_recovery_point != first.min_recovery_point;
  const bool is_alive = pid ? IsPostmasterOf(*pid, options_.pgdata) : has_shown_life;

  // Staying connected to a server that is stopping would hold up a smart shutdown.
  const bool accepts = file.status == "ready" && control.state != ClusterState::kCrashRecovery;
  const bool is_worth_asking = is_alive ? !SaysPrimary(server, file) : !pid;
  if (options_.uses_sql && accepts && is_worth_asking) {
    AskServer(server, samples, sql_patience_seconds);
  } else {
    session.reset();
  }
  has_shown_life |= server.sql.has_value();
  if (!is_alive && !server.sql) {
    if (!pid) server.unseen_pid = file.pid;
    return;
  }

  server.postmaster_status = file.status;
  if (SaysPrimary(server, file) && !replay.IsSyncingAfterCrash(control)) {
    server.state = ServerState::kPrimary;
    replay.End(control);
  } else {
    server.state = ServerState::kRecovering;
    replay.Locate(server);
  }
}

void ServerMonitor::AskServer(ServerSnapshot& server, bool samples, double patience_seconds) {
  std::optional<Session>& session = postmaster_->session;
  if (!session) session.emplace(options_.dsn, options_.pgdata);
  const bool was_in_conflict =
      previous_ && previous_->activity.samples.Share({Cause::kConflict}) > 0;
  session->Ask({server.control, postmaster_->file, postmaster_->pid == postmaster_->file.pid,
                samples, samples && was_in_conflict},
               patience_seconds);
  server.sql = session->answer();
  server.sql_refusal = session->refusal();
}

void ServerMonitor::ReadSettings(ServerSnapshot& server) {
  // A server that has started may have been given settings on its command line.
  if (previous_ && previous_->startup == server.startup && previous_->source == server.source &&
      MonotonicSeconds() < settings_due_) {
    server.settings = previous_->settings;
    return;
  }
  settings_due_ = MonotonicSeconds() + kRereadSettingsSeconds;
  server.settings = std::make_shared<const RecoverySettings>(
      RecoverySettings::Read(options_.pgdata, server.control.version, options_.places,
                             server.sql ? server.sql->settings : Settings()));
}

// SQL knows better whether the receiver has connected, and /proc whether it can run.
void ServerMonitor::ReadStream(ServerSnapshot& server) {
  if (server.state != ServerState::kRecovering || !server.settings->is_standby) return;
  const WalStream seen = postmaster_->receiver ? postmaster_->receiver->Look() : WalStream();
  server.stream = server.sql ? server.sql->stream : seen;
  if (seen.is_streaming == false && seen.received) server.stream.is_streaming = false;
}

void ServerMonitor::ReadActivity(ServerSnapshot& server, bool sample_is_due) {
  const bool goes_on = previous_ && previous_->is_recovering() &&
                       previous_->activity.evidence.phase == server.phase &&
                       previous_->source == server.source;
  if (goes_on) server.activity = previous_->activity;
  if (sample_is_due || !goes_on) {
    TakeSample(server, postmaster_->replay.startup());
    sample_due_ = MonotonicSeconds() + options_.sample_seconds;
  }
  if (server.phase == Phase::kRedo && server.activity.cause == Cause::kPause)
    server.phase = Phase::kPaused;
}

}  // namespace walahead
