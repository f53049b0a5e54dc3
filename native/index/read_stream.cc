#include "walahead/index/read_stream.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "index/wait_timer.h"

namespace walahead {
namespace {

// Keeps distances within the histogram, and one page's pins within their counter.
constexpr uint64_t kDistanceLimit = 32768;

// Asking the kernel's cache in vain costs a system call, and cuts the first page off a combined
// read. After this many misses in a row, only one read in this many asks.
constexpr uint32_t kProbeInterval = 8;

// The kernel takes a miss next to a cached page for a sequential read, and reads on from there at
// the consumer's cost. That is turned off after this many misses in a row that lie further apart
// than its window.
constexpr uint32_t kScatterJumps = 8;
constexpr uint64_t kJumpBytes = uint64_t{512} << 10;

// Reads that take less are bound by the processor, and gain from being started on another. Slower
// ones are bound by the device, which should have each at once.
constexpr double kQuickReadSeconds = 50e-6;
// With this many reads before it, one that starts late still has time to arrive.
constexpr uint32_t kReadsBeforeLateStart = kPrefetchSlack * 3 / 2;

uint32_t MaxDistance(const ReadStreamOptions& options, const BufferPool& pool) {
  const uint64_t wanted = uint64_t{options.io_concurrency} * options.combine_blocks;
  // Half of the pool may be pinned, which leaves buffers for the misses.
  return std::max<uint64_t>(1, std::min({wanted, uint64_t{pool.capacity() / 2}, kDistanceLimit}));
}

}  // namespace

ReadStream::ReadStream(BufferPool& pool, FileId file, Callback callback, ReadStreamOptions options,
                       const ReadStreamStats& stats)
    : pool_(pool),
      file_(file),
      callback_(std::move(callback)),
      options_(std::move(options)),
      file_blocks_(pool.storage().Size(file).value_or(0)),
      max_distance_(MaxDistance(options_, pool)),
      pending_{file, 0, 0},
      stats_(stats) {}

std::optional<ReadStream::Page> ReadStream::Next() {
  if (queue_.empty()) Resume();
  LookAhead();
  if (queue_.empty()) return std::nullopt;

  const Entry entry = queue_.front();
  if (entry.block - pending_.first < pending_.count) StartPending();
  const BufferId buffer = entry.buffer != kNoBuffer ? entry.buffer : Fetch(entry.block);
  if (entry.buffer != kNoBuffer) pool_.Unpin(buffer);
  stats_.hits += entry.hit ? 1 : 0;
  if (entry.leads_read) {
    --reads_;
    distance_ = std::min(distance_ * 2, max_distance_);
  }
  queue_.pop_front();
  return Deliver(buffer, entry.block, queue_.size() + 1);
}

std::optional<ReadStream::Page> ReadStream::Bypass(BlockNumber block) {
  if (is_looking_ahead()) return std::nullopt;
  BufferId buffer = Lookup(block);
  if (buffer != kNoBuffer) {
    pool_.Touch(buffer);
    ++stats_.hits;
  } else {
    buffer = options_.io_concurrency == 0 ? Fetch(block) : Probe(block);
    if (buffer == kNoBuffer) return std::nullopt;
  }
  last_block_ = block;
  return Deliver(buffer, block, 1);
}

ReadStream::Copy ReadStream::CopyIfCached(BlockNumber block, std::byte* into) {
  if (is_looking_ahead()) return Copy::kNotCached;
  if (IsRepeat(block)) {
    ++stats_.skipped;
    return Copy::kRepeat;
  }
  try {
    if (!pool_.storage().ReadIfCached({file_, block}, into)) return Copy::kNotCached;
    if (options_.verify) options_.verify({into, pool_.storage().block_size()}, block);
  } catch (const Error&) {
    return Copy::kNotCached;
  }
  last_block_ = block;
  miss_streak_ = 0;
  ++stats_.pages_read;
  Count(1);
  return Copy::kDone;
}

void ReadStream::Count(size_t distance) {
  ++stats_.count;
  stats_.distance_sum += distance;
  stats_.stalls += distance == 1 ? 1 : 0;
  ++stats_.histogram[std::bit_width(distance) - 1];
}

ReadStream::Page ReadStream::Deliver(BufferId buffer, BlockNumber block, size_t distance) {
  Count(distance);
  return {block, {pool_.frame(buffer), pool_.storage().LengthOf({file_, block})}};
}

void ReadStream::LookAhead() {
  while (queue_.size() < distance_) {
    // Only a block that joins the pending read could be taken now.
    if (reads_ > 0 && reads_ >= options_.io_concurrency && pending_.count == 0) return;
    const std::optional<BlockNumber> block = NextBlock();
    if (!block) break;
    // Held here first, so that it is not lost if the storage throws.
    ungot_ = block;
    if (!Enqueue(*block)) {
      ++stats_.ungets;
      return;
    }
    ungot_.reset();
    if (pending_.count >= options_.combine_blocks) StartPending();
  }
  if (paused_ || ended_) StartPending();
}

std::optional<BlockNumber> ReadStream::NextBlock() {
  if (ungot_) return ungot_;
  while (!paused_ && !ended_) {
    const BlockRequest request = callback_();
    switch (request.kind) {
      case BlockRequest::Kind::kBlock:
        if (!IsRepeat(request.block)) return last_block_ = request.block;
        ++stats_.skipped;
        break;
      case BlockRequest::Kind::kYield:
        ++stats_.yields;
        return std::nullopt;
      case BlockRequest::Kind::kPause:
        ++stats_.pauses;
        paused_ = true;
        break;
      case BlockRequest::Kind::kEnd:
        ended_ = true;
        break;
    }
  }
  return std::nullopt;
}

// At either end, so that a backward scan combines as well as a forward one.
bool ReadStream::JoinsPending(BlockNumber block) const {
  return pending_.count > 0 && (block == pending_.end() || block + 1 == pending_.first);
}

// False if the block must wait for a read to be consumed.
bool ReadStream::Enqueue(BlockNumber block) {
  const PageId page{file_, block};
  if (options_.io_concurrency == 0 || block >= file_blocks_) {
    queue_.push_back({block});
    return true;
  }
  BufferId buffer = Lookup(block);
  const bool hit = buffer != kNoBuffer;
  if (hit) {
    pool_.Touch(buffer);
  } else if (const bool* leads_read = requested_.Find(page)) {
    ++stats_.forwarded;
    reads_ += *leads_read ? 1 : 0;
    queue_.push_back({block, kNoBuffer, *leads_read});
    return true;
  } else if (JoinsPending(block)) {
    NoteJump(block);
  } else {
    StartPending();
    if (reads_ >= options_.io_concurrency) return false;
    NoteJump(block);
    if (miss_streak_ < kProbeInterval || miss_streak_ % kProbeInterval == 0) buffer = Probe(block);
  }

  if (buffer != kNoBuffer) {
    queue_.push_back({.block = block, .buffer = buffer, .hit = hit});
    pool_.Pin(buffer);
    if (distance_ > 1) --distance_;
    return true;
  }
  const bool leads_read = pending_.count == 0;
  queue_.push_back({block, kNoBuffer, leads_read});
  requested_[page] = leads_read;
  pending_.first = leads_read ? block : std::min(pending_.first, block);
  ++pending_.count;
  if (leads_read) {
    ++reads_;
    ++miss_streak_;
  }
  return true;
}

void ReadStream::StartPending() {
  if (pending_.count == 0) return;
  const Extent extent = std::exchange(pending_, {file_, 0, 0});
  stats_.pages_read += extent.count;
  ++stats_.prefetches;
  if (jumps_ == kScatterJumps && reads_ > kReadsBeforeLateStart &&
      read_seconds_ < kQuickReadSeconds) {
    pool_.storage().PrefetchSoon(extent);
  } else {
    pool_.storage().Prefetch(extent);
  }
}

// A block that follows any recent miss is no jump, as several ascending runs may take turns.
void ReadStream::NoteJump(BlockNumber block) {
  const uint64_t apart = std::max(block, misses_[0]) - std::min(block, misses_[0]);
  const bool far = apart * pool_.storage().block_size() > kJumpBytes &&
                   std::ranges::find(misses_, block - 1) == misses_.end();
  std::shift_right(misses_.begin(), misses_.end(), 1);
  misses_[0] = block;
  jumps_ = far ? std::min(jumps_ + 1, kScatterJumps) : 0;
  pool_.storage().ExpectScatter(jumps_ == kScatterJumps);
}

// The page's buffer, if it has one. Here and in Probe, a page that is refused counts as a miss, so
// that the error is met again when its turn comes.
BufferId ReadStream::Lookup(BlockNumber block) {
  const BufferId buffer = pool_.Find({file_, block});
  if (buffer == kNoBuffer || !pool_.NeedsRecall(buffer)) return buffer;
  try {
    Timed(stats_.wait_seconds, [&] { pool_.Recall(buffer); });
    Verify(buffer, block);
  } catch (const Error&) {
    return kNoBuffer;
  }
  return buffer;
}

// Loads the page if the kernel has it.
BufferId ReadStream::Probe(BlockNumber block) {
  if (block >= file_blocks_) return kNoBuffer;
  const BufferId buffer =
      Timed(stats_.wait_seconds, [&] { return pool_.LoadIfCached({file_, block}); });
  if (buffer == kNoBuffer) return kNoBuffer;
  try {
    Admit(buffer, block);
  } catch (const Error&) {
    return kNoBuffer;
  }
  miss_streak_ = 0;
  return buffer;
}

// Waits for the page.
BufferId ReadStream::Fetch(BlockNumber block) {
  // The file may have grown.
  if (block >= file_blocks_) file_blocks_ = pool_.storage().Size(file_).value_or(0);
  if (block >= file_blocks_) {
    throw Error(ErrorCode::kBadInput, options_.name, ", block ", block,
                ": past the end of the file, which has ", file_blocks_,
                " blocks. Check that this is the right file, and that it is whole.");
  }
  BufferId buffer = Lookup(block);
  if (buffer != kNoBuffer) {
    ++stats_.hits;
  } else {
    double seconds = 0;
    buffer = Timed(seconds, [&] { return pool_.Load({file_, block}); });
    stats_.wait_seconds += seconds;
    read_seconds_ += (seconds - read_seconds_) / 16;
    Admit(buffer, block);
  }
  return buffer;
}

void ReadStream::Verify(BufferId buffer, BlockNumber block) {
  try {
    if (options_.verify)
      options_.verify({pool_.frame(buffer), pool_.storage().block_size()}, block);
  } catch (...) {
    pool_.Discard({file_, block, 1});
    throw;
  }
}

// Counts and verifies a page that has just been loaded.
void ReadStream::Admit(BufferId buffer, BlockNumber block) {
  Verify(buffer, block);
  if (requested_.size() > 0 && requested_.Find({file_, block}) != nullptr) {
    requested_.Erase({file_, block});
  } else {
    ++stats_.pages_read;
  }
}

void ReadStream::DropQueue() {
  for (const Entry& entry : queue_) {
    if (entry.buffer != kNoBuffer) pool_.Unpin(entry.buffer);
  }
  queue_.clear();
  reads_ = 0;
}

void ReadStream::Rewind() {
  DropQueue();
  for (; pending_.count > 0; --pending_.count) requested_.Erase({file_, pending_.end() - 1});
  // Blocks that never come up again would otherwise collect here without bound.
  if (requested_.size() > size_t{2} * max_distance_) requested_ = FlatMap<PageId, bool>();
  last_block_.reset();
  ungot_.reset();
  paused_ = false;
  ended_ = false;
  ++stats_.resets;
}

void ReadStream::Reset() {
  Rewind();
  if (requested_.size() > 0) requested_ = FlatMap<PageId, bool>();
  distance_ = 1;
  miss_streak_ = 0;
}

}  // namespace walahead
