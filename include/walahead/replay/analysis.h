// Predicts recovery from the WAL alone, for any number of scenarios.
//
// The WAL is decoded once and kept without its contents, which leaves about 130 bytes a record.
// A range with more records than may be kept is decoded again, once for all the scenarios of a
// thread, so memory stays bounded whatever its length.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "walahead/replay/scenario.h"

namespace walahead {

class Simulation;

class Analysis {
 public:
  static constexpr uint64_t kDefaultKeptBytes = uint64_t{384} << 20;

  // Reads all of the WAL. The task must outlive the analysis. `observe` is as for Survey.
  Analysis(SourceOptions wal, Task& task, uint64_t max_kept_bytes = kDefaultKeptBytes,
           const std::function<void(const RecordBatch&)>& observe = {});

  const Survey& survey() const { return survey_; }
  // The surveyed records again, without their contents.
  std::unique_ptr<RecordSource> OpenWal() const;

  // One prediction for each scenario. Uses several threads where there are cores for them.
  std::vector<Prediction> Predict(std::span<const Scenario> scenarios) const;

 private:
  friend class DecisionReader;

  // Every batch, or none once they have outgrown their room.
  struct Kept {
    uint64_t room;
    std::vector<BatchPtr> batches;

    void Add(const RecordBatch& batch);
  };

  std::unique_ptr<Simulation> Simulate(const Scenario& scenario,
                                       std::vector<Decision>* decisions = nullptr) const;
  void RunTogether(std::span<const Scenario> scenarios, std::span<Prediction> predictions,
                   const std::function<void(uint64_t)>& on_records) const;

  Task& task_;
  Kept kept_;
  const Survey survey_;
  // By SizeGuess.
  const std::array<FileSizes, 2> sizes_;
};

}  // namespace walahead
