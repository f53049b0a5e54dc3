// The read planner for a tool with a log and files of its own.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "walahead/planner/planner_options.h"
#include "walahead/prefetch/counters.h"
#include "walahead/storage/file_storage.h"

namespace walahead {

class ReadPlanner;

// It reads on a thread of its own, so it goes on while the caller is blocked in a read. Any method
// may be called from any thread, and throws what has stopped that thread, if anything has.
class FilePrefetcher {
 public:
  struct Use {
    // Where in the caller's log; it must not go down from one use to the next.
    uint64_t position;
    uint32_t file;
    BlockNumber block;
    // The whole block is replaced, so it need not be read.
    bool overwrites;
  };

  struct Stats {
    Counters counters;
    uint64_t reads = 0;
    uint64_t read_bytes = 0;
    uint64_t evicted_blocks = 0;
    // Needed blocks that had no file, or lay past its end.
    uint64_t missing_blocks = 0;
    // Everything that was pushed has been read, or must wait for the caller to advance.
    bool idle = true;
  };

  // A file's last block may be shorter than the others. Blocks under 4 kB are read, and counted,
  // as the pages of that size that hold them.
  explicit FilePrefetcher(const PlannerOptions& options, uint32_t block_size = kBlockSize);
  ~FilePrefetcher();

  // Returns the file's number. It is opened read-only, and only when it is needed. It need
  // not exist, but anything there that is no regular file is an error, now or then.
  uint32_t AddFile(std::string path);
  // Returns how many uses it now holds.
  uint64_t Push(std::span<const Use> uses);
  // The caller is done with all before `position`.
  void Advance(uint64_t position);
  Stats stats();

 private:
  std::unique_lock<std::mutex> LockHealthy();
  std::string PathOf(uint32_t file);
  bool Exchange(std::vector<Use>& uses, uint64_t& position);
  void CheckLossesIfDue();
  void Run();

  // Only the thread uses these.
  FileStorage storage_;
  const uint32_t blocks_per_page_;
  const std::unique_ptr<ReadPlanner> planner_;
  // The caller has moved since we last looked for pages that have left the cache.
  bool losses_unchecked_ = false;
  double next_loss_check_ = 0;

  std::mutex mutex_;
  std::condition_variable news_;
  std::vector<std::string> paths_;
  std::vector<Use> inbox_;
  uint64_t planned_uses_ = 0;
  uint64_t pushed_ = 0;
  uint64_t position_ = 0;
  Stats stats_;
  std::exception_ptr failure_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace walahead
