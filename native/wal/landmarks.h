// The few things in the WAL that decide whether a recovery can finish.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "archive/timeline_history.h"
#include "cluster/control_file.h"
#include "walahead/wal/source.h"

namespace walahead {

// A reader of segments fills this in as it goes; see SourceOptions::landmarks.
struct Landmarks {
  void Note(const RecordBatch& batch);

  Histories histories;
  // The one whose history is read along.
  Timeline timeline = 0;
  // Where reading began, and the end of the last record that recovery would replay.
  Lsn start = 0;
  Lsn end = 0;
  // At most one of these is set: reading has stopped at the target, or for this reason.
  bool has_target = false;
  std::optional<std::string> end_of_wal;
  // An archive has more WAL, beyond this gap or damage. Only FindLandmarks looks for that.
  std::optional<std::string> fault;
  // Some of the WAL between `start` and `end` has not been read.
  bool has_gap = false;

  // By the LSN at which the backup began.
  std::map<Lsn, Lsn> backup_ends;
  std::map<Lsn, PrimarySettings> primary_settings;
  // When the last transaction ended, in microseconds since 1970.
  std::optional<int64_t> last_transaction;
};

// Reads as much as it can in that time, and then only the last of the WAL. The options must name a
// cluster. Warns of a gap in an archive.
Landmarks FindLandmarks(SourceOptions options, double seconds, Task& task);

}  // namespace walahead
