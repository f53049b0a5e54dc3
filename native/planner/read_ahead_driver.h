// Reads ahead for a server, on a thread of its own. `warm`, `follow` and walahead-restore each give
// it snapshots of the server, and it takes all else from those: where to read, along which timeline
// and to which target, for what shared_buffers, and whether to read at all.
//
// A planner only goes forwards, along one timeline. The driver replaces one that no longer suits
// the server, or has failed.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "planner/cluster_read_ahead.h"
#include "server/reader_lock.h"
#include "server/snapshot.h"

namespace walahead {

// lib/core/bindings/read-ahead.ts explains the fields of these three.
struct ReadAheadTotals {
  uint64_t blocks = 0;
  uint64_t cached_blocks = 0;
  uint64_t evicted_blocks = 0;
  uint64_t released_blocks = 0;
  uint64_t written_blocks = 0;
  uint64_t reads = 0;
  uint64_t read_bytes = 0;
  uint64_t fetches = 0;
  uint64_t failed_fetches = 0;
};

struct PlannerStatus {
  bool idle;
  Lsn scanned;
  Lsn warmed;
  std::optional<std::string> waiting_for;
  bool full;
  uint64_t max_cache_bytes;
  uint64_t budget_bytes;
  bool outgrown;
  uint64_t pending_blocks;
  uint64_t needed_blocks;
  uint64_t wasted_prefetches;
  bool residency_known;
  std::optional<double> iops;
  std::optional<double> bytes_per_second;
  std::optional<std::string> fetch_trouble;
};

struct ReadAheadStatus {
  ReadAheadTotals totals;
  std::optional<PlannerStatus> planner;
  bool has_work = false;
  bool awaits_turn = false;
  std::optional<Error> failure;
  uint64_t failures = 0;
};

struct DriverOptions {
  // With kWarm it makes one pass from the redo point, whatever the server is doing.
  Reader reader = Reader::kFollow;
  // What the user has chosen. The server's settings fill in the rest.
  ReadAheadOptions given;
  bool runs_cluster_command = false;
};

// Every method may be called from any thread.
class ReadAheadDriver {
 public:
  explicit ReadAheadDriver(DriverOptions options);
  ~ReadAheadDriver();

  // Also says that more WAL may have arrived. With null it lets go of its memory and files.
  void Update(std::shared_ptr<const ServerSnapshot> server);

  ReadAheadStatus status() const;
  // For its notes and warnings.
  Task& task() { return task_; }

 private:
  using Snapshot = std::shared_ptr<const ServerSnapshot>;

  bool is_one_pass() const { return options_.reader == Reader::kWarm; }
  bool HasWork(const ServerSnapshot& server) const;
  ReadAheadOptions OptionsFor(const ServerSnapshot& server) const;
  Snapshot TakeWork();
  void AwaitNews(std::optional<double> seconds);
  void Run();
  void RunPlanner(Snapshot first, const std::optional<ReaderLock>& lock);
  void Report(const ClusterReadAhead* read_ahead, bool idle, const ReadAheadTotals& earlier);
  void NoteFailure(const Error& error, Lsn position);

  const DriverOptions options_;
  Task task_;
  // The restore command has used up a file, so each further run might cost the archive another.
  bool may_fetch_ = true;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Snapshot server_;
  bool has_news_ = false;
  // Only when it is first seen. A server that stops later may be making way for an unmount.
  bool warms_stopped_server_ = false;
  ReadAheadStatus status_;
  Backoff retry_{1, 30};
  // A failure may lie far ahead in the WAL, so good steps before this prove little.
  Lsn failed_before_ = 0;

  std::thread thread_;
};

}  // namespace walahead
