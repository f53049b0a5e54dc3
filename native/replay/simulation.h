// One whole recovery by a modelled server, and what can be predicted from it.
#pragma once

#include <vector>

#include "replay/modelled_server.h"

namespace walahead {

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

class Simulation {
 public:
  // `sizes` are the survey's for the scenario's guess. If `decisions` is set, the prefetcher's are
  // appended to it.
  Simulation(const Scenario& scenario, const Survey& survey, FileSizes sizes,
             ModelledServer::WalOpener open_wal, Task& task,
             std::vector<Decision>* decisions = nullptr);

  void Feed(const BatchPtr& batch) { server_.Feed(batch); }
  Prediction Finish();

 private:
  void CountRead();

  const Survey& survey_;
  std::vector<uint64_t> reads_along_wal_;
  ModelledServer server_;
};

}  // namespace walahead
