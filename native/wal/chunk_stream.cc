#include "wal/chunk_stream.h"

#include <algorithm>

namespace walahead {
namespace {

// How many chunks a thread may be ahead: enough to ride out uneven work, and no more, since they
// should still be in the cache when they are used.
constexpr size_t kDepth = 8;
// Threads that take whole segments work at the same time only if each can finish its turn.
constexpr size_t kMaxSegmentDepth = 64;

}  // namespace

std::unique_ptr<Chunk> ChunkLoader::Load(Lsn start, Lsn limit) {
  const Lsn segment_start = AlignDown(start, store_.format().segment_size);
  if (segment_start_ != segment_start) {
    segment_ = store_.Open(segment_start);
    segment_start_ = segment_start;
  }
  const Lsn end = std::min(AlignDown(start, kChunkSize) + kChunkSize, limit);
  return std::make_unique<Chunk>(store_, segment_, start, end, pool_.Take());
}

ChunkStream::ChunkStream(SegmentStore& store, unsigned threads, Detail detail)
    : store_(store), threads_(store.concurrent() ? threads : 0), detail_(detail) {}

void ChunkStream::StartLanes(Lsn from, bool compressed) {
  const bool by_segment = compressed && threads_ > 1;
  turn_ = by_segment ? store_.format().segment_size : kChunkSize;
  const size_t depth =
      by_segment ? std::clamp<size_t>(turn_ / kChunkSize, kDepth, kMaxSegmentDepth) : kDepth;
  const Placement placement = threads_ == 1 ? Placement::kApart : Placement::kAnywhere;
  for (unsigned lane = 0; lane < threads_; ++lane) {
    // Shared only because std::function must be able to copy what it holds.
    const auto loader = std::make_shared<ChunkLoader>(store_, pool_);
    auto make = [this, lane, loader, next = from]() mutable {
      while (next / turn_ % threads_ != lane) next = AlignDown(next, turn_) + turn_;
      std::unique_ptr<Chunk> chunk = loader->Load(next);
      chunk->DecodeAhead(detail_);
      next = chunk->end();
      return std::optional(std::move(chunk));
    };
    lanes_.push_back(std::make_unique<Lane>(depth, std::move(make), placement));
  }
}

Chunk& ChunkStream::At(Lsn lsn) {
  while (!current_ || lsn >= current_->end()) {
    if (!lanes_.empty()) {
      current_ = *lanes_[current_->end() / turn_ % threads_]->Next();
      continue;
    }
    if (!loader_) loader_.emplace(store_, pool_);
    // Release the old batch first, so that the new one is the same memory, still in the cache.
    current_.reset();
    current_ = loader_->Load(AlignDown(lsn, kWalPageSize));
    // Threads are not worth starting for WAL that ends in its first chunk.
    if (current_->valid_end() == current_->end())
      StartLanes(current_->end(), loader_->compressed());
  }
  return *current_;
}

void ChunkStream::Reset() {
  finished_times_ = times();
  lanes_.clear();
  current_.reset();
  loader_.reset();
}

PipelineTimes ChunkStream::times() const {
  PipelineTimes total = finished_times_;
  for (const auto& lane : lanes_) total += lane->times();
  return total;
}

}  // namespace walahead
