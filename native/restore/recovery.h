// The recovery that has called us: its server, its settings, and what its pg_wal holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/data_directory.h"
#include "fetch/supply.h"
#include "restore/segment_sequence.h"
#include "server/recovery_settings.h"
#include "server/startup_process.h"

namespace walahead::restore {

// The cluster whose pg_wal `path` is in, if there is one that can be read.
std::optional<DataDirectory> ClusterOf(const std::string& path);

// What the server would give as %r when it asks for `name`.
std::string RestartPoint(const DataDirectory& pgdata, const std::string& name);

// Whether recovery will get to that segment.
bool IsNeeded(const DataDirectory& pgdata, SegmentId id);

// Keeps a second link to a file that the archive may no longer have, and says where: in pg_wal, as
// the server would have, if it is a segment that this recovery needs.
std::string Preserve(const DataDirectory& pgdata, const std::string& name, const std::string& path);

struct Recovery {
  struct Weight {
    Supply::Stakes stakes;
    // A segment in pg_wal that shows that the WAL goes on.
    std::string later = "";
  };

  uint32_t segment_size() const { return pgdata.control().segment_size; }
  std::string PathOf(const std::string& name) const { return pgdata.wal_path() + "/" + name; }
  std::optional<RecoveryTarget> target() const;

  // Whether pg_wal has that segment or history file.
  bool Has(const std::string& name) const;

  // Segments that the archive should have, if the server asks for `name`.
  std::vector<std::string> Guesses(const std::string& name) const;

  // How many more segments the server will want after this one, as far as is known without them.
  size_t Reach(SegmentId asked, bool is_first) const;

  // What rests on the answer for `name`, for which the command has left `file`, or nothing.
  Weight Weigh(const std::string& name, const std::string& file,
               const SegmentSequence& sequence) const;

  // Whether a target is set that only the server can read. It never opens short of a target.
  bool MayHaveReachedTarget() const { return settings.target && !target(); }

  // How to go on after a stop.
  std::string Remedy(const std::string& file, const SegmentSequence& sequence) const;

  DataDirectory pgdata;
  StartupProcess startup;
  // As they were when this process began. A server takes its target only as it starts.
  RecoverySettings settings;
};

}  // namespace walahead::restore
