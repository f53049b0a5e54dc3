// Will the server start, and get to the end of its recovery? This makes the checks that it will
// make. It reports only what is certain from the files and the WAL that it is shown, so finding
// nothing is no promise.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cluster/data_directory.h"
#include "server/recovery_settings.h"
#include "wal/landmarks.h"

namespace walahead {

struct Obstacle {
  // lib/core/bindings/server.ts lists them.
  std::string_view code;
  // What is wrong, and what to do, in sentences.
  std::string message;
  // Otherwise it explains a server that has stopped or is waiting, and foretells nothing.
  bool is_certain = true;
};

struct ObstacleQuery {
  ConfigPlaces places;
  // The WAL that is read includes all that its restore_command would give.
  bool sees_archive = false;
  // Set if the server is running: replay has got this far.
  std::optional<Lsn> position;
  // What that server has said its settings are. Its files may have been changed since.
  Settings running;
  // It is asked of a backup, which will be restored whatever signal file it has, and the search
  // goes on after a certain obstacle.
  bool is_rehearsal = false;
};

// Where a recovery from the redo point may first stop.
class Consistency {
 public:
  // The end of a snapshot is found only with `reads_wal`, and is otherwise taken as 0.
  Consistency(const DataDirectory& pgdata, bool reads_wal);

  // Nothing if that lies beyond the WAL that has been read.
  std::optional<Lsn> In(const Landmarks& wal) const;

 private:
  // Of a backup that ends with a record in the WAL.
  std::optional<Lsn> backup_start_;
  Lsn point_ = 0;
};

// The WAL that the cluster's recovery will replay, with these archives.
SourceOptions WalForRecovery(const std::string& pgdata, const RecoverySettings& settings,
                             SourceOptions archives);

// The first is the one that the server meets first. With no `wal`, no segment is looked at.
std::vector<Obstacle> FindObstacles(const DataDirectory& pgdata, const ObstacleQuery& query,
                                    const Landmarks* wal = nullptr);

// Calls `read`, which must read the cluster's WAL once with the options that it is given. Throws
// kWillNotOpen for a certain obstacle, as early as that can be known, and warns of any other.
void ReadUnlessBlocked(const DataDirectory& pgdata, const ObstacleQuery& query, SourceOptions wal,
                       Task& task, const std::function<void(const SourceOptions&)>& read);

}  // namespace walahead
