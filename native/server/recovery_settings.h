// What a server's settings and signal files decide about its recovery: where it gets its WAL, where
// it ends, and what it asks of the kernel.
#pragma once

#include <optional>
#include <string>

#include "server/settings.h"
#include "walahead/wal/recovery_target.h"

namespace walahead {

// A standby.signal that begins with this is a restore's: `recover` uses standby mode only so that
// the server opens without its last checkpoint.
inline constexpr std::string_view kRestoreMark = "walahead recover";

// In a data directory while `recover` has arranged for a restore to open without that checkpoint.
inline constexpr char kNoCheckpointFile[] = "walahead-recover/no-checkpoint";

struct TargetSetting {
  // The setting as it stands, for messages.
  std::string text;
  // Nothing if it is in a form that only the server can read.
  std::optional<RecoveryTarget> in_wal;
  // Otherwise the server pauses there or shuts down, and makes no last checkpoint.
  bool promotes = false;
  bool shuts_down = false;
};

// lib/core/bindings/server.ts explains each field.
struct RecoverySettings {
  // Never throws: for what cannot be read, the defaults of `version` stand, and `gap` says so.
  // `in_force` is what a running server has said, which outranks its files.
  static RecoverySettings Read(const std::string& pgdata, int version,
                               const ConfigPlaces& places = {}, const Settings& in_force = {});

  std::optional<Settings> all;
  std::optional<std::string> gap;
  // Set if the server cannot read its files either.
  std::optional<std::string> syntax_error;
  uint64_t shared_buffers = 0;
  uint64_t decode_buffer = 0;
  uint32_t io_concurrency = 0;
  bool prefetches = false;
  uint32_t lookahead = 0;
  bool restores = false;
  bool is_standby = false;
  bool is_backup = false;
  // It ends with a checkpoint that it waits for, and that has to reach the disk.
  bool syncs = true;
  bool is_delayed = false;
  bool direct_io = false;
  bool uses_syncfs = false;
  bool has_primary = false;
  // These three whether or not a signal file has the server use it.
  bool has_restore_command = false;
  bool fetches = false;
  bool uses_walahead_restore = false;
  std::optional<std::string> restore_command;
  std::optional<TargetSetting> target;
  std::optional<Timeline> timeline;
};

// A cluster's own restore_command, without walahead-restore, for a reader that has been asked to
// run it. Throws if there is none, or we may not.
std::string ClusterRestoreCommand(const std::string& pgdata, const RecoverySettings& settings);

}  // namespace walahead
