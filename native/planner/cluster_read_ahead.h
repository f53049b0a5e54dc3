// The read planner over a real cluster's page cache: what `warm` and `follow` drive.
#pragma once

#include <memory>
#include <optional>

#include "cluster/data_directory.h"
#include "fetch/fetched_archive.h"
#include "planner/scout.h"
#include "storage/file_storage.h"

namespace walahead {

struct ReadAheadOptions {
  // `pgdata` must be set. The first step's position sets the start.
  SourceOptions wal;
  PlannerOptions planner;
  // Where not given, the device's.
  std::optional<uint64_t> request_bytes;
  uint64_t reach = Scout::kDefaultReach;
  // No more WAL will arrive, so a gap or damage is an error rather than "not yet".
  bool wal_is_final = false;
};

// Opens the cluster's files read-only, and keeps none open for more than a moment, so that a
// dropped relation's space is freed and a stopped server's disk can be unmounted.
class ClusterReadAhead {
 public:
  ClusterReadAhead(ReadAheadOptions options, Task& task);

  // Works for about `seconds`. Returns true, sooner, when nothing can be done until replay moves
  // on from `position` or more WAL arrives.
  bool Step(Lsn position, uint64_t max_cache_bytes, double seconds);

  const ReadPlanner& planner() const { return planner_; }
  // Null without a restore command.
  const FetchedArchive* archive() const { return options_.wal.archive.get(); }
  // Only after a step.
  const Scout& scout() const { return *scout_; }

 private:
  void StartAt(Lsn lsn);
  bool Overtaken(Lsn position) const;
  bool Work(Lsn position, double deadline);

  ReadAheadOptions options_;
  Task& task_;
  const DataDirectory pgdata_;
  FileStorage storage_;
  ReadPlanner planner_;
  std::optional<Scout> scout_;
  double files_closed_ = 0;
};

}  // namespace walahead
