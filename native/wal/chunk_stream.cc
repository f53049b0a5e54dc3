#include "wal/chunk_stream.h"

#include <sched.h>

#include <algorithm>

#include "base/clock.h"
#include "base/core_contest.h"
#include "wal/record_decoder.h"
#include "walahead/base/cores.h"

namespace walahead {

using Role = ChunkSchedule::Role;

ChunkStream::ChunkStream(SegmentStore& store, const SourceOptions& options)
    : store_(store), options_(options) {}

template <typename Then>
void ChunkStream::Make(const Claim& claim, BatchPool& pool, Lock& lock, Then then) {
  lock.unlock();
  Made made;
  try {
    if (!claim.segment->opened) {
      OpenSegment segment = store_.Open(AlignDown(claim.start, store_.format().segment_size));
      const std::lock_guard relock(mutex_);
      claim.segment->Open(std::move(segment));
    }
    made.chunk = std::make_unique<Chunk>(store_, *claim.segment->opened, claim.start, claim.end,
                                         pool.Take());
    then(*made.chunk);
  } catch (...) {
    made.failure = std::current_exception();
  }
  lock.lock();
  claim.segment->held = false;
  made_.emplace(claim.end, std::move(made));
}

Chunk& ChunkStream::Advance(Lsn lsn) {
  // Released first, so that the new batch is the same memory, still in the cache.
  current_.reset();
  try {
    current_ = Await(lsn);
  } catch (...) {
    Reset();
    throw;
  }
  // Threads are not worth starting for WAL that ends in its first chunk.
  if (current_->valid_end() == current_->end() && store_.concurrent()) {
    while (helpers_.size() < options_.threads) helpers_.emplace_back([this] { Help(); });
  }
  return *current_;
}

std::unique_ptr<Chunk> ChunkStream::Await(Lsn lsn) {
  const Lsn end = ChunkEnd(lsn);
  Lock lock(mutex_);
  if (!schedule_) schedule_.emplace(store_.format().segment_size, options_.threads);
  schedule_->MoveTo(lsn);
  made_.erase(made_.begin(), made_.lower_bound(end));
  reader_core_ = sched_getcpu();
  if (lsn >= wake_helpers_at_) {
    wake_helpers_at_ = kMaxLsn;
    lock.unlock();
    room_.notify_all();
    lock.lock();
  }
  while (!made_.contains(end)) {
    if (helper_failure_) std::rethrow_exception(helper_failure_);
    std::optional<Claim> claim = schedule_->ClaimNext(Role::kReader);
    // With all else within reach done, the helper must have lost its core.
    if (!claim) claim = schedule_->ClaimAgain();
    if (claim) {
      Make(*claim, pool_, lock, [&](Chunk& chunk) {
        if (chunk.end() != end) chunk.DecodeAhead(options_.detail);
      });
    } else {
      const double began = MonotonicSeconds();
      progress_.wait(lock);
      times_.consumer_wait_seconds += MonotonicSeconds() - began;
    }
  }
  Made made = std::move(made_.extract(end).mapped());
  if (made.failure) std::rethrow_exception(made.failure);
  return std::move(made.chunk);
}

// All that a helper can take off the reader's hands.
void ChunkStream::Prepare(Chunk& chunk, bool compressed) const {
  RecordBatch& batch = chunk.DecodeAhead(options_.detail);
  // Compressed WAL is work enough, and waits in too many batches to give each more room.
  if (options_.detail == Detail::kImages && !compressed) ExpandImages(batch);
  if (!options_.make_digest) return;
  if (!batch.digest) batch.digest = options_.make_digest();
  batch.digest->Make(batch);
  batch.digested_records = batch.records.size();
}

void ChunkStream::Help() try {
  // Its own, so that its buffers stay in its core's cache.
  BatchPool pool;
  const double began = MonotonicSeconds();
  double waited = 0;
  const auto wait = [&](auto how) {
    const double fell_asleep = MonotonicSeconds();
    how();
    waited += MonotonicSeconds() - fell_asleep;
  };
  CoreContest contest;
  contest.Enter(ThreadUsage::Now());
  double rest = 0;
  Lock lock(mutex_);
  while (!stopping_) {
    if (rest > 0) {
      const std::chrono::duration<double> span(std::exchange(rest, 0));
      wait([&] { room_.wait_for(lock, span, [this] { return stopping_; }); });
      continue;
    }
    // Linux often wakes a thread on its waker's core, above all in a virtual machine, and the two
    // then take turns there while another core idles.
    if (const int core = reader_core_; core == sched_getcpu()) {
      lock.unlock();
      LeaveCore(core);
      lock.lock();
    }
    if (const std::optional<Claim> claim = schedule_->ClaimNext(Role::kHelper)) {
      Make(*claim, pool, lock, [&](Chunk& chunk) {
        Prepare(chunk, claim->segment->compressed());
        if (options_.spare_cores_only) rest = contest.RestSeconds(ThreadUsage::Now());
      });
      progress_.notify_one();
    } else if (!stopping_) {
      wake_helpers_at_ = std::min(wake_helpers_at_, schedule_->RoomAt());
      wait([&] { room_.wait(lock); });
    }
  }
  times_ += {.producer_busy_seconds = MonotonicSeconds() - began - waited,
             .producer_wait_seconds = waited};
} catch (...) {
  const std::lock_guard lock(mutex_);
  helper_failure_ = std::current_exception();
  progress_.notify_one();
}

void ChunkStream::Reset() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  room_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
  helpers_.clear();
  current_.reset();
  made_.clear();
  schedule_.reset();
  wake_helpers_at_ = kMaxLsn;
  stopping_ = false;
  helper_failure_ = nullptr;
}

PipelineTimes ChunkStream::times() const {
  const std::lock_guard lock(mutex_);
  return times_;
}

}  // namespace walahead
