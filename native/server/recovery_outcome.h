// Where a recovery has ended, or will end, read from what pg_wal holds.
#pragma once

#include <optional>

#include "cluster/data_directory.h"
#include "server/recovery_settings.h"

namespace walahead {

struct RecoveryOutcome {
  Timeline timeline = 0;
  Lsn end = 0;
  bool is_at_target = false;
  // Of the last commit or abort before `end`, in microseconds since 1970, if pg_wal still has it.
  std::optional<int64_t> last_transaction;
};

// For a cluster that has just been promoted: where its timeline begins.
RecoveryOutcome OutcomeOfPromotion(const DataDirectory& pgdata, Task& task);

// For any other: at `replayed` if that is known, or else at its target or the end of pg_wal.
RecoveryOutcome OutcomeOfReplay(const DataDirectory& pgdata, const RecoverySettings& settings,
                                std::optional<Lsn> replayed, Task& task);

}  // namespace walahead
