// Between the thread that reads ahead and the one that watches the server.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>

#include "planner/cluster_read_ahead.h"

namespace walahead {

// lib/core/bindings/planner.ts explains the fields.
struct ReadAheadStatus {
  ReadAheadStatus(const ClusterReadAhead& read_ahead, bool is_idle);

  bool idle;
  Lsn scanned;
  Lsn warmed;
  std::optional<std::string> waiting_for;
  bool full;
  uint64_t max_cache_bytes;
  uint64_t budget_bytes;
  bool outgrown;
  uint64_t pending_blocks;
  Counters counters;
  uint64_t evicted_blocks;
  uint64_t lured_blocks;
  uint64_t released_blocks;
  uint64_t written_blocks;
  uint64_t reads;
  uint64_t read_bytes;
  bool residency_known;
  std::optional<double> iops;
  std::optional<double> bytes_per_second;
  FetchedArchive::Account fetching;
};

// One thread calls Run. The other methods are for any thread.
class Helm {
 public:
  struct Course {
    // Replay has got this far. It must not go down.
    Lsn position = 0;
    ServerHabits habits;
  };

  explicit Helm(const Course& course) : course_(course) {}

  // Steps until Stop is called, and sleeps whenever there is nothing to do.
  void Run(ClusterReadAhead& read_ahead);

  // Also says that more WAL may have arrived.
  void Steer(const Course& course);
  void Stop();
  // Run returns as soon as it has nothing to do.
  void StopWhenIdle();

  // Nothing before the first step has ended.
  std::optional<ReadAheadStatus> status() const;

 private:
  enum class Ending { kNever, kWhenIdle, kNow };

  void SetEnding(Ending ending);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Course course_;
  bool news_ = false;
  Ending ending_ = Ending::kNever;
  std::optional<ReadAheadStatus> status_;
};

}  // namespace walahead
