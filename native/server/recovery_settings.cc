#include "server/recovery_settings.h"

#include <unistd.h>

#include "cluster/data_directory.h"
#include "cluster/releases.h"
#include "fetch/restore_command.h"
#include "server/restore_setting.h"
#include "server/timestamp.h"
#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

// The server looks this many references ahead for each read that it may have in flight.
constexpr uint32_t kReferencesARead = 4;
constexpr uint32_t kMaxIoConcurrency = 1000;

void ReadWhatCanBeRead(const std::string& pgdata, const ConfigPlaces& places,
                       RecoverySettings& recovery) {
  try {
    try {
      recovery.all = ReadSettings(pgdata, places);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNotFound) throw;
      recovery.gap =
          "No postgresql.conf was found, so the server's defaults are assumed for all that "
          "postgresql.auto.conf leaves open. If it lies elsewhere, give its folder as the cluster.";
      Settings some;
      AddAutomaticSettings(pgdata, places, some);
      if (!some.empty()) recovery.all = some;
    }
  } catch (const Error& error) {
    recovery.gap = Concat("The server's defaults are assumed, since its settings cannot be read: ",
                          error.what());
    if (error.code() == ErrorCode::kBadInput) recovery.syntax_error = error.what();
  }
}

// For a value that the server refuses too; server/setting_faults.h finds those.
uint64_t CountOrDefault(const Settings& settings, std::string_view name, int usual,
                        Unit unit = {}) {
  const int count = ParseInt(ValueOf(settings, name), unit).value_or(-1);
  return count < 0 ? usual : count;
}

// As the server reads a transaction or a timeline: in any of C's bases, and ignoring what follows.
uint32_t LeadingNumber(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 0); }

std::optional<RecoveryTarget> ParseTarget(std::string_view kind, const std::string& value,
                                          const Settings& settings, const DataDirectory& pgdata) {
  RecoveryTarget target{.inclusive = IsOn(settings, "recovery_target_inclusive")};
  if (kind == "_lsn") target.lsn = ParseLsn(value);
  if (kind == "_name") target.name = value;
  if (kind == "_time") {
    const std::string zone = ValueOf(settings, "timezone");
    target.time = ParseTimestamp(value, zone.empty() ? "GMT" : zone);
  }
  // The server leaves out the epoch too.
  if (kind == "_xid") target.xid = LeadingNumber(value);
  if (target.lsn || target.name || target.time || target.xid) return target;
  if (!kind.empty()) return std::nullopt;
  // A backup of a standby, or a restore that has been started before, says where it is consistent.
  const Lsn consistent = pgdata.control().min_recovery_point;
  if (consistent > pgdata.redo_point().lsn)
    return RecoveryTarget{.lsn = consistent, .inclusive = false};
  target.immediate = true;
  return target;
}

void ReadGoal(const Settings& settings, const DataDirectory& pgdata, RecoverySettings& recovery) {
  const ControlFile& control = pgdata.control();
  const Timeline current = pgdata.newest_timeline();
  if (!recovery.restores) {
    const bool has_crashed = control.state == ClusterState::kInProduction ||
                             control.state == ClusterState::kCrashRecovery;
    if (has_crashed && !recovery.is_backup) recovery.timeline = current;
    return;
  }
  if (const auto wanted = settings.find("recovery_target_timeline"); wanted != settings.end()) {
    const std::string& value = wanted->second.value;
    if (value == "current") recovery.timeline = current;
    if (LeadingNumber(value) > 0) recovery.timeline = LeadingNumber(value);
  }

  // A server that takes no queries cannot be told to go on.
  const std::string action = LowerCase(ValueOf(settings, "recovery_target_action"));
  const bool promotes = action == "promote";
  const bool shuts_down = action == "shutdown" || (!promotes && !IsOn(settings, "hot_standby"));
  for (const std::string_view kind : {"", "_lsn", "_name", "_time", "_xid"}) {
    const std::string name = Concat("recovery_target", kind);
    const std::string value = ValueOf(settings, name);
    if (value.empty()) continue;
    recovery.target = {Concat(name, " '", value, "'"), ParseTarget(kind, value, settings, pgdata),
                       promotes, shuts_down};
    return;
  }
}

}  // namespace

RecoverySettings RecoverySettings::Read(const std::string& pgdata, int version,
                                        const ConfigPlaces& places, const Settings& in_force) {
  RecoverySettings recovery;
  ReadWhatCanBeRead(pgdata, places, recovery);
  Settings settings = in_force;
  settings.merge(recovery.all.value_or(Settings()));
  const Release& release = ReleaseOf(version);
  recovery.shared_buffers =
      kBlockSize *
      std::max<uint64_t>(CountOrDefault(settings, "shared_buffers", 16384, {kBlockSize}), 16);
  recovery.decode_buffer = std::max<uint64_t>(
      CountOrDefault(settings, "wal_decode_buffer_size", 512 << 10, {1}), 64 << 10);
  recovery.io_concurrency = std::min<uint64_t>(
      kMaxIoConcurrency, CountOrDefault(settings, "maintenance_io_concurrency",
                                        static_cast<int>(release.default_io_concurrency)));
  recovery.lookahead = release.has_prefetcher ? recovery.io_concurrency * kReferencesARead : 0;
  recovery.prefetches = recovery.lookahead > 0 && (recovery.all || !in_force.empty()) &&
                        IsOn(settings, "recovery_prefetch");
  recovery.is_delayed =
      CountOrDefault(settings, "recovery_min_apply_delay", 0, {.is_time = true}) > 0;
  recovery.direct_io =
      LowerCase(ValueOf(settings, "debug_io_direct")).find("data") != std::string::npos;
  const std::string standby_signal = pgdata + "/standby.signal";
  const bool has_standby_signal = Exists(standby_signal);
  recovery.is_standby =
      has_standby_signal && !ReadKernelFile(standby_signal).starts_with(kRestoreMark);
  recovery.restores =
      has_standby_signal || Exists(pgdata + "/recovery.signal") || !places.planned.empty();
  recovery.syncs = IsOn(settings, "fsync") &&
                   !(recovery.restores && Exists(Concat(pgdata, "/", kNoCheckpointFile)));
  recovery.is_backup = Exists(pgdata + "/backup_label");
  recovery.uses_syncfs =
      EqualIgnoringCase(ValueOf(settings, "recovery_init_sync_method"), "syncfs");
  recovery.has_primary = !ValueOf(settings, "primary_conninfo").empty();
  const std::string command = ValueOf(settings, "restore_command");
  recovery.has_restore_command = !command.empty();
  recovery.fetches = RestoreCommand(command).has_placeholders();
  recovery.uses_walahead_restore = WrappedCommand::In(command).has_value();
  if (recovery.restores && !command.empty()) recovery.restore_command = command;
  try {
    ReadGoal(settings, DataDirectory(pgdata, version), recovery);
  } catch (const Error&) {
    // Whoever goes on to read the cluster says what is wrong with it.
  }
  return recovery;
}

std::string ClusterRestoreCommand(const std::string& pgdata, const RecoverySettings& settings) {
  if (!settings.has_restore_command) {
    throw Error(ErrorCode::kNotFound, pgdata, " has no restore_command. ",
                settings.gap.value_or(Spelled("Give one with --restore-command.")));
  }
  if (geteuid() != 0 && geteuid() != File::Open(pgdata, O_PATH).Stat().st_uid) {
    throw Error(ErrorCode::kRefused, "the restore_command of ", pgdata,
                " is for that folder's owner to run. Run this as that user.");
  }
  // walahead-restore would start to supply a server that is not there.
  const std::string command = ValueOf(*settings.all, "restore_command");
  const auto wrapped = WrappedCommand::In(command);
  return wrapped ? wrapped->Unwrapped() : command;
}

}  // namespace walahead
