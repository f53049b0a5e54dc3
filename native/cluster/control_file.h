// global/pg_control.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "walahead/base/bytes.h"
#include "walahead/base/types.h"

namespace walahead {

enum class ClusterState : uint32_t {
  kStarting,
  kShutDown,
  kShutDownInRecovery,
  kShuttingDown,
  kCrashRecovery,
  // Standbys too.
  kArchiveRecovery,
  // A primary that was killed still says this.
  kInProduction,
};

// "shut-down", "crash-recovery" and so on.
std::string_view ClusterStateName(ClusterState state);

// The settings of the server that wrote the WAL, which bind whoever replays it.
struct PrimarySettings {
  static constexpr uint32_t kMinimalWal = 0;

  // max_connections, max_worker_processes, max_wal_senders, max_prepared_transactions and
  // max_locks_per_transaction.
  std::array<uint32_t, 5> limits;
  uint32_t wal_level;
};

struct ControlFile {
  uint64_t system_id = 0;
  int version = 0;
  uint32_t catalog_version = 0;
  ClusterState state = ClusterState::kStarting;
  Lsn checkpoint = 0;
  Lsn redo = 0;
  Timeline timeline = 0;
  // In seconds since 1970.
  int64_t checkpoint_time = 0;
  Lsn min_recovery_point = 0;
  Timeline min_recovery_timeline = 0;
  // While a backup is being recovered. Its end is known only if it was taken from a standby.
  Lsn backup_start = 0;
  Lsn backup_end = 0;
  PrimarySettings primary = {};
  uint32_t segment_size = 0;
  bool data_checksums = false;
};

// Nothing if the CRC is wrong. Throws for a version or a block size that is not supported, unless
// `assume_version` vouches for a development build. `path` is for messages.
std::optional<ControlFile> ParseControlFile(Bytes bytes, const std::string& path,
                                            std::optional<int> assume_version = {});

ControlFile ReadControlFile(const std::string& pgdata, std::optional<int> assume_version = {});

}  // namespace walahead
