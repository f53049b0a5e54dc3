// Chunks in order, read and decoded ahead on any number of threads, including none.
//
// The threads take turns, and each has a ring of its own, so every ring has a single producer. A
// turn is one chunk of plain WAL, or one whole segment of compressed WAL, which cannot be entered
// in the middle.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/producer.h"
#include "wal/chunk.h"

namespace walahead {

// Reads chunks on the calling thread, keeping one segment open.
class ChunkLoader {
 public:
  ChunkLoader(SegmentStore& store, BatchPool& pool) : store_(store), pool_(pool) {}

  // From a page boundary to the next chunk boundary, or to `limit` if that comes first.
  std::unique_ptr<Chunk> Load(Lsn start, Lsn limit = kMaxLsn);

  bool compressed() const { return segment_.file && segment_.file->codec() != Codec::kNone; }

 private:
  SegmentStore& store_;
  BatchPool& pool_;
  std::optional<Lsn> segment_start_;
  OpenSegment segment_;
};

class ChunkStream {
 public:
  ChunkStream(SegmentStore& store, unsigned threads, Detail detail);

  // The chunk that holds `lsn`, valid until the next call. Only Reset allows going back.
  Chunk& At(Lsn lsn);

  // Stops the threads, closes the files, and forgets what was read.
  void Reset();

  PipelineTimes times() const;

 private:
  using Lane = Producer<std::unique_ptr<Chunk>>;

  void StartLanes(Lsn from, bool compressed);

  SegmentStore& store_;
  const unsigned threads_;
  const Detail detail_;
  BatchPool pool_;
  std::optional<ChunkLoader> loader_;
  std::unique_ptr<Chunk> current_;
  // The bytes in one turn.
  uint32_t turn_ = kChunkSize;
  PipelineTimes finished_times_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace walahead
