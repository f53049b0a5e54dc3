// Keeps what outlasts one look at a server: a forecast of the WAL ahead, the obstacles in it, and
// the speeds that have been learned. Reading WAL takes a small and bounded share of a core.
#pragma once

#include <future>

#include "status/progress.h"

namespace walahead {

struct EstimatorOptions {
  // Archives besides pg_wal, and the user's timeline and version.
  SourceOptions wal;
  ConfigPlaces places;
  // For one forecast.
  double budget_seconds = 1;
};

// For one thread at a time.
class Estimator {
 public:
  using Snapshot = std::shared_ptr<const ServerSnapshot>;

  explicit Estimator(EstimatorOptions options) : options_(std::move(options)) {}
  ~Estimator() { reading_task_.Cancel(); }

  // Reads WAL if it is time for that, and waits for it. Once, if the time left hangs on the disk's
  // speed, it then reads the disk at full speed for a moment.
  void Renew(const Snapshot& server, Task& task);
  // For one who runs beside the server all along: it never waits, and never tries the disk.
  void RenewInBackground(const Snapshot& server);

  // Learns from the snapshot, and then reads it.
  Progress Estimate(const ServerSnapshot& server);

  SpeedLearner& learner() { return learner_; }
  // As of the latest estimate.
  const Outlook& outlook() const { return outlook_; }

 private:
  struct Reading {
    Outlook outlook;
    std::vector<Obstacle> obstacles;
    std::vector<std::string> warnings;
    double ended_at = 0;
    double seconds = 0;
  };

  void ForgetIfRestarted(const ServerSnapshot& server);
  void StartReadingIfDue(const Snapshot& server);
  Reading ReadWal(const ServerSnapshot& server, Outlook earlier, const DeviceFigures& disk);
  std::vector<std::string> FinishReading();
  std::optional<Obstacle> FirstObstacle(const ServerSnapshot& server);
  SourceOptions WalOf(const ServerSnapshot& server) const;
  ObstacleQuery QueryFor(const ServerSnapshot& server) const;

  const EstimatorOptions options_;
  SpeedLearner learner_;
  bool has_tried_disk_ = false;

  // Of one startup process, or one rest, of one data directory.
  std::tuple<uint64_t, std::optional<ProcessId>, bool> subject_;
  double first_seen_at_ = 0;
  Outlook outlook_;
  Progress progress_;
  std::vector<Obstacle> obstacles_in_wal_;
  std::vector<Obstacle> obstacles_in_files_;
  double files_due_ = 0;
  double read_at_ = 0;
  double read_seconds_ = 0;

  Task reading_task_;
  bool reading_is_stale_ = false;
  // Last, since destroying it waits for its thread.
  std::future<Reading> reading_;
};

}  // namespace walahead
