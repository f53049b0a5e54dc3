// The read planner over a real cluster's page cache, forwards along one timeline.
#pragma once

#include <memory>
#include <optional>

#include "cluster/data_directory.h"
#include "fetch/fetched_archive.h"
#include "planner/scout.h"
#include "walahead/storage/file_storage.h"

namespace walahead {

struct ReadAheadOptions {
  // `pgdata` must be set. The first step's position sets the start.
  SourceOptions wal;
  PlannerOptions planner;
  // Where not given, the device's.
  std::optional<uint64_t> request_bytes;
  // Where not given, a share of free memory, as that changes.
  std::optional<uint64_t> max_cache_bytes;
  uint64_t reach = Scout::kDefaultReach;
  // No more WAL will arrive, so a gap or damage is an error rather than "not yet".
  bool wal_is_final = false;
};

// Opens the cluster's files read-only, and keeps none open for more than a moment, so that a
// dropped relation's space is freed and a stopped server's disk can be unmounted.
class ClusterReadAhead {
 public:
  ClusterReadAhead(ReadAheadOptions options, Task& task);

  // Works for a moment. Returns true when nothing can be done until replay moves on from
  // `position` or more WAL arrives.
  bool Step(Lsn position, const ReplayState& replay = {});

  // After an idle step, when to take another though there is no news. Nothing if there is no need.
  std::optional<double> patience_seconds() const;

  const ReadPlanner& planner() const { return planner_; }
  // Null without a restore command.
  const FetchedArchive* archive() const { return options_.wal.archive.get(); }
  // Only after a step.
  const Scout& scout() const { return *scout_; }
  uint64_t max_cache_bytes() const { return max_cache_bytes_; }

  // Replay stands still, and any page that we read would push out another.
  bool holds_back() const { return holds_back_; }

 private:
  void MeasureMemory(double now, bool stands_still);
  void StartAt(Lsn lsn);
  bool Overtaken() const;
  bool EndInSight() const;
  bool Work(double deadline);

  ReadAheadOptions options_;
  Task& task_;
  const DataDirectory pgdata_;
  FileStorage storage_;
  ReadPlanner planner_;
  std::optional<Scout> scout_;
  uint64_t max_cache_bytes_ = 0;
  bool holds_back_ = false;
  bool archive_has_ended_ = false;
  double memory_due_ = 0;
  double files_closed_ = 0;
  double moved_at_ = 0;
};

}  // namespace walahead
