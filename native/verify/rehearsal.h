// Reads all that a restore of a backup would read, as its server would find it, and says how far it
// gets. It writes nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/obstacles.h"
#include "walahead/replay/scenario.h"

namespace walahead {

struct RehearsalOptions {
  // The archives, and the restore command.
  SourceOptions wal;
  // Tar files with the backup's own WAL.
  std::vector<std::string> packed_wal;
  ConfigPlaces places;
  // The server and the disk whose time is predicted.
  Scenario scenario;
  // For a data directory that only stands in for a packed backup.
  SizeLookup sizes;
};

// lib/core/bindings/verify.ts explains each field. Times are in microseconds since 1970.
struct Rehearsal {
  std::vector<Obstacle> problems;
  Lsn start = 0;
  std::optional<Lsn> end;
  std::optional<Lsn> consistent;
  std::optional<Timeline> timeline;
  std::optional<int64_t> earliest;
  std::optional<int64_t> latest;
  std::optional<double> seconds;
  std::optional<std::string> unfinished_end;
  std::vector<std::string> new_tablespaces;
};

Rehearsal Rehearse(const DataDirectory& pgdata, const RehearsalOptions& options, Task& task);

}  // namespace walahead
