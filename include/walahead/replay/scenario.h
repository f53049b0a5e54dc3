// A recovery to be modelled, and what the model predicts of it.
#pragma once

#include <string>
#include <vector>

#include "walahead/model/disk_model.h"
#include "walahead/model/read_ledger.h"
#include "walahead/model/wal_supply.h"
#include "walahead/replay/policy.h"
#include "walahead/replay/survey.h"

namespace walahead {

struct Scenario {
  // As NamedPolicy takes it, unless there is an `own_policy`.
  std::string policy = "window";
  ServerSettings server;
  SizeGuess size_guess = SizeGuess::kStart;
  // Its `costs` and `outside_prefetcher` are set by the modelled server.
  DiskModel disk;
  PlannerOptions planner;
  // Multiplies every processor cost.
  double cpu_scale = 1;
  // A measured cost of a request, in place of the round figure.
  std::optional<double> request_seconds;
  WalSupply supply;
  PolicyFactory own_policy;

  bool is_merged() const { return !own_policy && policy.starts_with("merged"); }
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
  // The part of `seconds` spent searching shared buffers for the pages of dropped relations.
  double scan_seconds = 0;
  // What is added to `seconds` until the server opens.
  double fetch_seconds = 0;
  double checkpoint_seconds = 0;
  // As the device sees them, with those of the last checkpoint.
  uint64_t writes = 0;
  uint64_t written_blocks = 0;
};

}  // namespace walahead
