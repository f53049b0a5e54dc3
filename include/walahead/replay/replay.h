// Replays WAL over scratch files under one policy after another, and measures each run.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "walahead/base/cores.h"
#include "walahead/model/wal_supply.h"
#include "walahead/replay/policy.h"
#include "walahead/replay/survey.h"
#include "walahead/storage/file_storage.h"

namespace walahead {

class Scratch;
struct Yardstick;

struct ScratchOptions {
  std::string parent = "/var/tmp";
  uint64_t max_bytes = uint64_t{16} << 30;
  // Leaves the files in the page cache before each run, instead of evicting them.
  bool warm_cache = false;
};

struct ReplayOptions {
  SourceOptions wal;
  ServerSettings server;
  SizeGuess size_guess = SizeGuess::kStart;
  ScratchOptions scratch;
  EngineKind engine = EngineKind::kFadvise;
  bool direct = false;
  // A second thread shares the reading, checking and decoding, while it has a core to itself.
  bool pipeline = AvailableCores() >= 2;
  PlannerOptions planner;
  // Its waits are added to the result, not slept.
  WalSupply supply;
  // For the planner; where not given, the scratch device's.
  std::optional<uint64_t> request_bytes;
};

struct RunResult {
  Counters counters;
  // From the kernel; nothing where it keeps no such count.
  std::optional<uint64_t> reads;
  std::optional<uint64_t> read_bytes;
  std::optional<uint64_t> writes;
  std::optional<uint64_t> write_bytes;
  // From the first record read to the last one applied; the processor time is the whole process's.
  double seconds = 0;
  double cpu_seconds = 0;
  // With the fetching of WAL and the last checkpoint.
  double seconds_until_open = 0;
  PipelineTimes pipeline;
  // The same for every policy and engine.
  uint64_t digest = 0;
};

class Replay {
 public:
  // Makes the source that a run reads, from the one that it would have read.
  using SourceWrapper = std::function<std::unique_ptr<RecordSource>(std::unique_ptr<RecordSource>)>;

  // Reads all of the WAL once, so that bad input is found before anything is written.
  Replay(ReplayOptions options, Task& task);
  ~Replay();

  const Survey& survey() const { return survey_; }
  bool pipelined() const { return options_.pipeline; }
  uint64_t scratch_bytes() const;

  // Starts from the same files every time. `name` is for progress reports.
  RunResult Run(const std::string& name, const PolicyFactory& make_policy,
                const SourceWrapper& wrap = {});

  // What no policy could have beaten in the runs so far. It reads the WAL once more.
  Yardstick LeastReads() const;

 private:
  std::unique_ptr<RecordSource> OpenWal(Detail detail) const;
  PlannerOptions Planner() const;

  const ReplayOptions options_;
  Task& task_;
  const Survey survey_;
  const std::unique_ptr<Scratch> scratch_;
};

}  // namespace walahead
