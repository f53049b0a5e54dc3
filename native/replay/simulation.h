// One whole recovery by a modelled server, and what can be predicted from it.
#pragma once

#include <vector>

#include "replay/modelled_server.h"
#include "walahead/replay/analysis.h"

namespace walahead {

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

// What a scenario's prefetcher decides about each reference, a stretch of WAL at a time.
class DecisionReader {
 public:
  // The analysis must outlive the reader.
  DecisionReader(const Analysis& analysis, const Scenario& scenario)
      : source_(analysis.OpenWal()), simulation_(analysis.Simulate(scenario, &decisions_)) {}

  // Empty at the end.
  std::vector<Decision> Next();

 private:
  std::vector<Decision> decisions_;
  std::unique_ptr<RecordSource> source_;
  std::unique_ptr<Simulation> simulation_;
};

}  // namespace walahead
