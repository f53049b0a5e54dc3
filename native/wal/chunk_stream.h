// Chunks in order, made by the thread that reads them and by any number of helpers.
//
// The reader does not sleep while there is work. If its chunk is not ready it makes that one, or a
// later one while a helper has it in hand. So the work divides itself, whichever side has more of
// it, and a helper that gets no core is merely no help.
#pragma once

#include <condition_variable>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "wal/chunk.h"
#include "wal/chunk_schedule.h"

namespace walahead {

class ChunkStream {
 public:
  // `options` must outlive it.
  ChunkStream(SegmentStore& store, const SourceOptions& options);
  ChunkStream(const ChunkStream&) = delete;
  ChunkStream& operator=(const ChunkStream&) = delete;
  ~ChunkStream() { Reset(); }

  // The chunk that holds `lsn`, valid until the next call. Only Reset allows going back.
  Chunk& At(Lsn lsn) { return current_ && lsn < current_->end() ? *current_ : Advance(lsn); }

  // Stops the helpers, closes the files, and forgets what was read.
  void Reset();

  // A helper's times count once it has stopped.
  PipelineTimes times() const;

 private:
  using Claim = ChunkSchedule::Claim;
  using Lock = std::unique_lock<std::mutex>;

  // A failure is thrown only if the reader comes to it.
  struct Made {
    std::unique_ptr<Chunk> chunk;
    std::exception_ptr failure;
  };

  Chunk& Advance(Lsn lsn);
  std::unique_ptr<Chunk> Await(Lsn lsn);
  void Help();
  void Prepare(Chunk& chunk, bool compressed) const;
  // Reads the chunk and calls `then` on it, with the lock let go meanwhile.
  template <typename Then>
  void Make(const Claim& claim, BatchPool& pool, Lock& lock, Then then);

  SegmentStore& store_;
  const SourceOptions& options_;
  BatchPool pool_;
  std::unique_ptr<Chunk> current_;
  std::vector<std::thread> helpers_;

  // Guards all that follows.
  mutable std::mutex mutex_;
  std::condition_variable progress_;
  std::condition_variable room_;
  std::optional<ChunkSchedule> schedule_;
  // By their ends.
  std::map<Lsn, Made> made_;
  Lsn wake_helpers_at_ = kMaxLsn;
  int reader_core_ = -1;
  bool stopping_ = false;
  // It had no memory for its bookkeeping, so a chunk that it has claimed may never come.
  std::exception_ptr helper_failure_;
  PipelineTimes times_;
};

}  // namespace walahead
