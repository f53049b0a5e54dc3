// A server that recovers on a modelled disk. The policy, redo and the buffer pool are the very ones
// that `replay` runs over real files.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/modelled_disk.h"
#include "walahead/replay/scenario.h"

namespace walahead {

class ModelledServer {
 public:
  using WalOpener = std::function<std::unique_ptr<RecordSource>()>;

  struct Surroundings {
    const SourceInfo& wal;
    FileTable files;
    FileSizes sizes;
    // All but `busy_seconds`.
    ModelledDisk::Hooks hooks;
    WalOpener open_wal;
    // If set, the prefetcher's decisions are appended to it.
    std::vector<Decision>* decisions = nullptr;
  };

  ModelledServer(const Scenario& scenario, Surroundings surroundings, Task& task);

  void Feed(const BatchPtr& batch);
  // Applies the records that the policy still holds.
  void FinishRedo() { policy_->Finish(); }
  // What is left before a server opens: asking for WAL that is not there, and the last checkpoint.
  void Open();

  ModelledDisk& disk() { return disk_; }
  BufferPool& pool() { return pool_; }
  const RedoProgress& progress() const { return redo_.progress(); }
  Counters counters() const { return policy_->counters(); }
  // The processor time so far that went into searching shared buffers for pages to drop.
  double scan_seconds() const;

 private:
  double RedoSeconds() const;
  void AwaitSegments(Lsn end);
  void MakeRestartpoint(const RecordBatch& batch);

  const int version_;
  const uint32_t segment_size_;
  const double cpu_scale_;
  const WalSupply supply_;
  ModelledDisk disk_;
  BufferPool pool_;
  Redo redo_;
  std::unique_ptr<Policy> policy_;
  std::optional<Lsn> start_;
  Lsn restartpoint_ = 0;
  uint64_t segments_ = 0;
  double segment_synced_ = 0;
};

}  // namespace walahead
