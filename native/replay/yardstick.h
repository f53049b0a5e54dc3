// The least that any policy could read, given the memory and all of the future.
//
// Blocks are counted by Belady's rule, with the buffer pool and the page cache as one memory that
// holds no page twice. Prefetching cannot lower that count; it only moves reads earlier.
//
// Requests are another matter, since one may cover many blocks and the gaps between them. No policy
// makes fewer than cover the pages whose first use is a read, nor fewer than hold all the blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "replay/belady.h"
#include "replay/modelled_server.h"
#include "walahead/model/read_ledger.h"
#include "walahead/replay/survey.h"

namespace walahead {

// What all policies have alike.
struct ReadLimits {
  uint64_t memory_blocks = 1;
  uint32_t request_blocks = 1;
  // The files are cached from the start.
  bool warm = false;
};

ReadLimits LimitsOf(const Scenario& scenario);

struct Yardstick {
  ReadLimits limits;
  // Each is a floor by itself: the fewest requests usually take more than the fewest blocks.
  ReadCount least;
  // The pages whose first use is a read, sorted.
  std::vector<Extent> first_reads;
};

class LeastReadsFinder {
 public:
  // `sizes` are those of `files` before recovery.
  LeastReadsFinder(const FileTable& files, FileSizes sizes, const ReadLimits& limits, Task& task);

  void Feed(const RecordBatch& batch);
  const RedoProgress& progress() const { return redo_.progress(); }
  Yardstick Finish() const;

 private:
  const ReadLimits limits_;
  Belady memory_;
  const std::unique_ptr<Storage> recorder_;
  BufferPool pool_;
  Redo redo_;
};

// Reads `wal`, which is the survey's range, to its end.
Yardstick FindLeastReads(RecordSource& wal, const Survey& survey, SizeGuess guess,
                         const ReadLimits& limits, Task& task);

// The fewest requests that cover sorted pages, if each may span gaps of up to `max_gap` blocks.
ReadCount Cover(std::span<const Extent> pages, uint32_t request_blocks, uint32_t max_gap);

}  // namespace walahead
