#include "server/obstacles.h"

#include "server/setting_faults.h"
#include "server/timestamp.h"
#include "wal/recovery_end.h"

namespace walahead {
namespace {

class ObstacleSearch {
 public:
  ObstacleSearch(const DataDirectory& pgdata, const ObstacleQuery& query)
      : pgdata_(pgdata),
        control_(pgdata.control()),
        query_(query),
        recovery_(RecoverySettings::Read(pgdata.path(), control_.version, query.places)),
        settings_(query.running),
        label_(ReadSmallFile(pgdata.path() + "/backup_label").value_or("")),
        sees_all_(query.sees_archive ||
                  !(recovery_.restore_command || (recovery_.restores && recovery_.gap))) {
    settings_.merge(recovery_.all.value_or(Settings()));
    recovery_.is_standby &= !query.is_rehearsal;
  }

  std::vector<Obstacle> Run(const Landmarks* wal) && {
    if (!is_running()) CheckFiles();
    if (recovery_.restores) {
      Task task;
      CheckTimeline(wal != nullptr
                        ? wal->histories
                        : ReadHistories(WalListing({pgdata_.path()}, {}, task).histories()),
                    sees_all_ && (wal != nullptr || !recovery_.restore_command));
      CheckPrimarySettings(control_.primary, std::nullopt);
    }
    if (wal == nullptr ||
        (!query_.is_rehearsal && std::ranges::any_of(found_, &Obstacle::is_certain)))
      return std::move(found_);
    if (recovery_.restores) {
      for (const auto& [lsn, primary] : wal->primary_settings) {
        if (lsn >= query_.position.value_or(0)) CheckPrimarySettings(primary, lsn);
      }
    }
    if (is_running() || wal->start == pgdata_.redo_point().lsn) CheckEnd(*wal);
    if (wal->fault && recovery_.restores && !recovery_.is_standby && !recovery_.target) {
      Add("wal-gap", *wal->fault, " The WAL goes on after that, but recovery cannot. Repair the ",
          "archive, or set a recovery target before that point.")
          .is_certain = false;
    }
    return std::move(found_);
  }

 private:
  bool is_running() const { return query_.position.has_value(); }
  bool LabelSays(std::string_view line) const {
    return label_.find(Concat("\n", line)) != label_.npos;
  }

  template <typename... Parts>
  Obstacle& Add(std::string_view code, const Parts&... message) {
    return found_.emplace_back(Obstacle{code, Concat(message...)});
  }

  void CheckFiles() {
    constexpr std::string_view kLead = "The server will not start: ";
    if (recovery_.syntax_error) Add("bad-setting", kLead, *recovery_.syntax_error);
    for (const std::string& fault : FindSettingFaults(settings_, control_.version))
      Add("bad-setting", kLead, fault);
    if (const std::string path = pgdata_.path() + "/recovery.conf"; Exists(path)) {
      Add("recovery-conf", kLead, path, " is left from a version before 12. Move its settings to ",
          "postgresql.auto.conf, remove it, and create recovery.signal or standby.signal.");
    }
    if (pgdata_.is_incremental()) {
      Add("incremental-backup", kLead,
          "this is an incremental backup. Combine it with the backups ",
          "before it, using pg_combinebackup, and start the result.");
    }
    if (!recovery_.restores) return;
    if (!Exists(pgdata_.path() + "/standby.signal") && !recovery_.restore_command &&
        !recovery_.gap) {
      Add("no-restore-command", kLead, "recovery.signal asks for a restore, and there is no ",
          "restore_command. Set one.");
    }
    const auto wanted = settings_.find("recovery_target_timeline");
    if (wanted != settings_.end() && wanted->second.value != "latest" && !recovery_.timeline) {
      Add("bad-setting", kLead, wanted->second.source, ": ",
          SettingLine(wanted->first, wanted->second.value),
          " names no timeline. Give latest or current, in lower case, or a number.");
    }
  }

  void CheckTimeline(const Histories& histories, bool has_all) {
    const Timeline own = pgdata_.newest_timeline();
    Timeline target = recovery_.timeline.value_or(own);
    while (!recovery_.timeline && histories.contains(target + 1)) ++target;
    const bool is_named =
        recovery_.timeline && ValueOf(settings_, "recovery_target_timeline") != "current";
    if (!is_running() && has_all && is_named && target != 1 && !histories.contains(target)) {
      Add("missing-history", "The server will not start: recovery_target_timeline is ", target,
          ", and there is no ", HistoryFileName(target), " in pg_wal or the archive. Restore that ",
          "file, or choose another timeline.");
    } else if (target != own && (target == 1 || histories.contains(target))) {
      CheckFork(target == 1 ? TimelineHistory() : histories.at(target), has_all);
    }
  }

  void CheckFork(const TimelineHistory& history, bool has_all) {
    const Timeline own = pgdata_.newest_timeline();
    const Lsn reached = std::max({pgdata_.redo_point().checkpoint + 1, control_.min_recovery_point,
                                  query_.position.value_or(0)});
    const TimelineHistory::Span* span = history.Find(own);
    if (span != nullptr && span->end >= reached) return;
    // pg_control lags behind a running server that has followed the switch.
    const std::string replaying =
        history.SegmentAt(AlignDown(reached - 1, control_.segment_size), control_.segment_size)
            .Name();
    if (is_running() && Exists(pgdata_.wal_path() + "/" + replaying)) return;
    Add("timeline-fork",
        is_running() ? "The timeline has forked: " : "The server will not start: ", "timeline ",
        history.target(),
        span != nullptr ? Concat(" left timeline ", own, " at ", FormatLsn(span->end),
                                 ", and this cluster has gone on past that")
                        : Concat(" does not descend from this cluster's timeline ", own),
        recovery_.is_standby
            ? ". To follow it, stop the server and run pg_rewind, or make a new clone."
            : ". Restore an earlier backup, or set recovery_target_timeline = current.")
        .is_certain = !is_running() && has_all;
  }

  // `from` is where the primary changed them, if that is still ahead.
  void CheckPrimarySettings(const PrimarySettings& primary, std::optional<Lsn> from) {
    const std::string lead = from ? Concat("Recovery will not get past ", FormatLsn(*from), ": ")
                             : is_running() ? "Replay cannot go on: "
                                            : "As it is set, the server will not start: ";
    const bool is_hot = IsOn(settings_, "hot_standby") && !recovery_.gap;
    const Release& release = ReleaseOf(control_.version);
    if (primary.wal_level == PrimarySettings::kMinimalWal &&
        (is_hot || release.refuses_minimal_wal)) {
      Add("minimal-wal", lead, "the WAL was written with wal_level = minimal. Use a backup that ",
          "was taken after wal_level was raised.");
      return;
    }
    // In the order of PrimarySettings::limits, with their defaults.
    const std::pair<std::string_view, int> limits[] = {
        {"max_connections", 100},
        {"max_worker_processes", 8},
        {"max_wal_senders", 10},
        {"max_prepared_transactions", 0},
        {"max_locks_per_transaction", release.default_locks_per_transaction}};
    std::string faults;
    std::string lines;
    bool is_in_files = true;
    for (size_t i = 0; i < std::size(limits) && is_hot; ++i) {
      const auto [name, usual] = limits[i];
      const int ours = ParseInt(ValueOf(settings_, name)).value_or(usual);
      if (std::cmp_greater_equal(ours, primary.limits[i])) continue;
      const auto set = settings_.find(name);
      const bool is_argument =
          set != settings_.end() && set->second.source.ends_with("/postmaster.opts");
      is_in_files &= !is_argument;
      faults += Concat(faults.empty() ? "" : "; ", name, " is ", ours,
                       is_argument ? " on its last command line and " : " here and ",
                       primary.limits[i], " on the primary");
      lines += Concat(lines.empty() ? "" : ", ", name, " = ", primary.limits[i]);
    }
    if (faults.empty()) return;
    Add("low-setting", lead, faults, ". Set ", lines, " or more",
        is_running() ? ", and restart the server. Do not resume replay, which would shut it down."
                     : ".")
        .is_certain = is_running() ? from.has_value() : is_in_files;
  }

  void CheckEnd(const Landmarks& wal) {
    const bool waits = recovery_.is_standby || !sees_all_;
    const std::string ends =
        Concat("the WAL ends at ", FormatLsn(wal.end), " (", wal.end_of_wal.value_or(""), ")");
    const std::string_view get_wal = recovery_.restores ? "Put the missing WAL in the archive."
                                     : label_.empty()
                                         ? "Put the missing WAL back in pg_wal."
                                         : "Set restore_command, and create recovery.signal.";
    if (wal.end_of_wal && !waits && !is_running() && wal.end <= pgdata_.redo_point().checkpoint) {
      Add("no-checkpoint", "The server will not start: ", ends, ", before its checkpoint. ",
          get_wal);
      return;
    }
    if (!recovery_.restores && !LabelSays("BACKUP METHOD: streamed")) return;
    const std::optional<Lsn> consistent =
        Consistency(pgdata_, wal.has_target && !is_running()).In(wal);
    const bool is_short = consistent ? wal.end < *consistent : !wal.has_gap;
    const std::optional<TargetSetting>& target = recovery_.target;
    const bool is_immediate = target && target->text.starts_with("recovery_target '");
    if (wal.has_target && is_short && !is_immediate) {
      Add("target-too-early", "The server will not open: ", target->text,
          " lies before the point at ", "which this cluster is consistent",
          consistent ? ", " + FormatLsn(*consistent) : "",
          ". Choose a later target, or restore an earlier backup.");
    } else if (wal.end_of_wal && is_short && !waits) {
      Add("not-consistent", "The server will not open: ", ends, ", before the point at which this ",
          "cluster is consistent. ", get_wal);
    } else if (wal.end_of_wal && target && target->in_wal && !target->in_wal->immediate &&
               !recovery_.is_standby) {
      CheckTarget(wal, ends);
    }
  }

  void CheckTarget(const Landmarks& wal, const std::string& ends) {
    const RecoveryTarget& target = *recovery_.target->in_wal;
    if (wal.has_gap && !target.lsn && !(target.time && wal.last_transaction)) return;
    const std::string fault = Concat(
        ends, ", before ", recovery_.target->text, ".",
        wal.last_transaction
            ? " Its last transaction ended at " + FormatTimestamp(*wal.last_transaction) + "."
            : "",
        " Choose a target within the WAL, remove the target, or put the missing WAL in the "
        "archive.");
    if (sees_all_) {
      Add("target-not-reached", "The server will not open: ", fault);
    } else if (!is_running() && label_.empty() &&
               control_.state == ClusterState::kArchiveRecovery) {
      Add("target-not-reached",
          "The server stopped short of its target. If it was interrupted, it goes on at its next "
          "start. ",
          "If its log says that recovery ended before the target, it will not open: ", fault,
          Spelled(" With --wal, walahead can tell which."))
          .is_certain = false;
    }
  }

  const DataDirectory& pgdata_;
  const ControlFile& control_;
  const ObstacleQuery& query_;
  RecoverySettings recovery_;
  Settings settings_;
  const std::string label_;
  // No WAL can come from an archive that has not been read.
  const bool sees_all_;
  std::vector<Obstacle> found_;
};

}  // namespace

Consistency::Consistency(const DataDirectory& pgdata, bool reads_wal) {
  const ControlFile& control = pgdata.control();
  const std::optional<std::string> label = ReadSmallFile(pgdata.path() + "/backup_label");
  if (label ? !ContainsAny(*label, {"\nBACKUP FROM: standby"})
            : control.backup_start != 0 && control.backup_end == 0) {
    backup_start_ = label ? pgdata.redo_point().lsn : control.backup_start;
    return;
  }
  point_ = std::max(control.min_recovery_point, control.backup_end);
  if (point_ != 0 || control.state == ClusterState::kShutDown || !reads_wal) return;
  // A snapshot of a running server is consistent only after all of its own WAL.
  Task task;
  WalReader own({.paths = {pgdata.path()}, .timeline = control.timeline, .tail = true}, &pgdata,
                task);
  point_ = FindEndOfWal(own, pgdata.redo_point().lsn).lsn;
}

std::optional<Lsn> Consistency::In(const Landmarks& wal) const {
  if (!backup_start_) return point_;
  const auto end = wal.backup_ends.find(*backup_start_);
  return end == wal.backup_ends.end() ? std::nullopt : std::optional(end->second);
}

SourceOptions WalForRecovery(const std::string& pgdata, const RecoverySettings& settings,
                             SourceOptions archives) {
  SourceOptions wal = std::move(archives);
  wal.pgdata = pgdata;
  // A server takes a segment from the archive if it can. Beside one, pg_wal is the fresher.
  wal.paths.insert(wal.as_restore ? wal.paths.end() : wal.paths.begin(), pgdata);
  wal.timeline_is_clusters = !wal.timeline;
  if (!wal.timeline) wal.timeline = settings.timeline;
  return wal;
}

std::vector<Obstacle> FindObstacles(const DataDirectory& pgdata, const ObstacleQuery& query,
                                    const Landmarks* wal) {
  return ObstacleSearch(pgdata, query).Run(wal);
}

void ReadUnlessBlocked(const DataDirectory& pgdata, const ObstacleQuery& query, SourceOptions wal,
                       Task& task, const std::function<void(const SourceOptions&)>& read) {
  const auto check = [&](const Landmarks* landmarks) {
    // Traces and text leave them empty.
    if (landmarks != nullptr && landmarks->start == 0) return;
    for (const Obstacle& obstacle : FindObstacles(pgdata, query, landmarks)) {
      if (obstacle.is_certain) throw Error(ErrorCode::kWillNotOpen, obstacle.message);
      if (landmarks != nullptr) task.Warn(obstacle.message);
    }
  };
  check(nullptr);
  wal.landmarks = std::make_shared<Landmarks>();
  try {
    read(wal);
  } catch (const Error& error) {
    // An early target, or a wrong timeline, leaves no record to read.
    if (error.code() == ErrorCode::kNotFound) check(wal.landmarks.get());
    throw;
  }
  check(wal.landmarks.get());
}

}  // namespace walahead
