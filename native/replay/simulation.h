// One policy's recovery over a modelled disk. The policy, redo and the buffer pool are the very
// ones that `replay` runs over real files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/modelled_disk.h"
#include "replay/policy.h"
#include "replay/survey.h"

namespace walahead {

struct Scenario {
  // As NamedPolicy takes it.
  std::string policy = "window";
  ServerSettings server;
  SizeGuess size_guess = SizeGuess::kStart;
  // Its `costs` and `outside_prefetcher` are set by the simulation.
  DiskModel disk;
  PlannerOptions planner;
  // Multiplies every processor cost.
  double cpu_scale = 1;
};

struct RelationReads {
  Relation relation;
  ReadAccount account;
};

struct Prediction {
  // The WAL is cut into this many equal stretches.
  static constexpr size_t kStretches = 50;
  static constexpr size_t kMaxRelations = 100;

  Counters counters;
  ReadAccount account;
  // Those with the most wasted reads, in that order, with all their forks together.
  std::vector<RelationReads> relations;
  // The reads that were started while redo was in each stretch.
  std::vector<uint64_t> reads_along_wal;
  // Until the last record is applied; the part of that spent waiting for the disk; and how much
  // longer the disk then stays busy with reads that nothing waits for.
  double seconds = 0;
  double wait_seconds = 0;
  double backlog_seconds = 0;
};

class Simulation {
 public:
  using WalOpener = std::function<std::unique_ptr<RecordSource>()>;

  // `sizes` are the survey's for the scenario's guess. If `decisions` is set, the prefetcher's are
  // appended to it.
  Simulation(const Scenario& scenario, const Survey& survey, FileSizes sizes,
             const WalOpener& open_wal, Task& task, std::vector<Decision>* decisions = nullptr);

  void Feed(const BatchPtr& batch) { policy_->Feed(batch); }
  Prediction Finish();

 private:
  double BusySeconds() const;
  void CountRequest();

  const Survey& survey_;
  const double cpu_scale_;
  std::vector<uint64_t> reads_along_wal_;
  ModelledDisk disk_;
  BufferPool pool_;
  Redo redo_;
  std::unique_ptr<Policy> policy_;
};

}  // namespace walahead
