// Block numbers in from a callback, pages out in the same order, with reads started in between.
//
//                 queue_                                  pending_
//             +----+----+----+----+----+----+----+----+----+----+
//   Next() <- | 42 | 10 | 11 | 12 |  7 | 90 | 42 | 55 | 56 | 57 | <- callback
//             +----+----+----+----+----+----+----+----+----+----+
//              read  one read of 3  hit  read  ^   not yet started,
//                                              |   as it may still grow
//                                   its read is under way already
//
// The queue is filled up to the distance, which adapts. It doubles whenever the consumer comes to
// a page that needed the device, and falls by one for each page that is in the pool or the kernel's
// cache. Cached data is thus read at a distance of 1, with no look-ahead and no extra system call,
// and cold data with `io_concurrency` reads in flight.
//
// A hit is pinned while it waits in the queue. A miss waits in the read engine, and gets its buffer
// only when the consumer comes to it.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "walahead/base/bytes.h"
#include "walahead/base/flat_map.h"
#include "walahead/storage/buffer_pool.h"

namespace walahead {

// What the callback answers.
struct BlockRequest {
  enum class Kind {
    kBlock,
    // None just now: ask again for the next page.
    kYield,
    // None until Resume, or until the queue is empty.
    kPause,
    // None until Reopen, Reset or Rewind.
    kEnd,
  };

  Kind kind = Kind::kEnd;
  BlockNumber block = kInvalidBlock;
};

struct ReadStreamOptions {
  // Reads in flight. 0 reads each page when it is wanted. The count includes those that start late
  // or have arrived already, so the device sees fewer.
  uint32_t io_concurrency = 64;
  // The most adjacent blocks that one read takes.
  uint32_t combine_blocks = 16;
  // Passes over a block that is the same as the one before it.
  bool skips_repeats = true;
  // The file, for messages.
  std::string name;
  // Sees each page as it is read into the pool, and throws an Error to refuse it.
  std::function<void(Bytes, BlockNumber)> verify;
};

// docs/index-scan.md explains each figure.
struct ReadStreamStats {
  uint64_t count = 0;
  uint64_t distance_sum = 0;
  uint64_t stalls = 0;
  uint64_t skipped = 0;
  uint64_t resets = 0;
  uint64_t pauses = 0;
  uint64_t yields = 0;
  uint64_t ungets = 0;
  uint64_t forwarded = 0;
  // Element i counts distances from 2^i up to, but not including, 2^(i+1).
  std::array<uint64_t, 16> histogram = {};
  // Pages asked of the storage, used or not, and the prefetch requests among them.
  uint64_t pages_read = 0;
  uint64_t prefetches = 0;
  // Pages taken that were in the pool.
  uint64_t hits = 0;
  // Inside the storage's reads, copying included.
  double wait_seconds = 0;
};

// For one thread at a time. The pool must have real frames, and outlive the stream.
class ReadStream {
 public:
  using Callback = std::function<BlockRequest()>;

  // Valid until the stream is next advanced or reset.
  struct Page {
    BlockNumber block;
    Bytes bytes;
  };

  // The figures count on from `stats`, for a stream that takes the place of another.
  ReadStream(BufferPool& pool, FileId file, Callback callback, ReadStreamOptions options = {},
             const ReadStreamStats& stats = {});
  ReadStream(const ReadStream&) = delete;
  ReadStream& operator=(const ReadStream&) = delete;
  ~ReadStream() { DropQueue(); }

  // The next page, or nothing if the callback has no block to give, now or ever. A page that cannot
  // be read throws only when its turn comes, and again on each further call.
  std::optional<Page> Next();

  // A short cut for a consumer that knows the next block: while the stream is not looking ahead,
  // this gives a cached page without asking the callback, which must then pass over that block.
  // With no page, call Next.
  std::optional<Page> Bypass(BlockNumber block);

  // The same short cut past the pool, which never waits: it copies the page from the kernel's cache
  // to `into`, which has room for a block. kRepeat also passes over the block.
  enum class Copy { kDone, kRepeat, kNotCached };
  Copy CopyIfCached(BlockNumber block, std::byte* into);

  // After Next has given nothing, whether that is the end and not a pause or a yield.
  bool ended() const { return ended_ && queue_.empty(); }

  void Resume() { paused_ = false; }
  // For a callback that has more to give after all.
  void Reopen() { ended_ = false; }

  // Forgets all queued blocks, and starts again at a distance of 1.
  void Reset();
  // As Reset, for a callback that will soon give much the same blocks again: the distance stays,
  // and reads that are under way are not started twice.
  void Rewind();

  uint32_t distance() const { return distance_; }
  size_t queued() const { return queue_.size(); }
  const ReadStreamStats& stats() const { return stats_; }

 private:
  struct Entry {
    BlockNumber block;
    // Pinned. kNoBuffer for a miss.
    BufferId buffer = kNoBuffer;
    // The first page that the consumer takes from a read.
    bool leads_read = false;
    bool hit = false;
  };

  void LookAhead();
  std::optional<BlockNumber> NextBlock();
  bool Enqueue(BlockNumber block);
  bool JoinsPending(BlockNumber block) const;
  void StartPending();
  void NoteJump(BlockNumber block);
  BufferId Lookup(BlockNumber block);
  BufferId Probe(BlockNumber block);
  BufferId Fetch(BlockNumber block);
  void Verify(BufferId buffer, BlockNumber block);
  void Admit(BufferId buffer, BlockNumber block);
  bool is_looking_ahead() const { return distance_ > 1 || !queue_.empty() || ungot_; }
  bool IsRepeat(BlockNumber block) const { return options_.skips_repeats && last_block_ == block; }
  void Count(size_t distance);
  Page Deliver(BufferId buffer, BlockNumber block, size_t distance);
  void DropQueue();

  BufferPool& pool_;
  const FileId file_;
  const Callback callback_;
  const ReadStreamOptions options_;
  BlockNumber file_blocks_;
  const uint32_t max_distance_;

  std::deque<Entry> queue_;
  uint32_t distance_ = 1;
  // Entries in the queue that lead a read, the pending one included.
  uint32_t reads_ = 0;
  // The newest misses, whose read has not been started.
  Extent pending_;
  // Missed blocks that the consumer has not come to, and whether each leads its read.
  FlatMap<PageId, bool> requested_;
  // Reads begun since a page was last found in the kernel's cache.
  uint32_t miss_streak_ = 0;
  // The latest blocks that the pool lacked, newest first, and how many in a row were jumps.
  std::array<BlockNumber, 16> misses_ = {};
  uint32_t jumps_ = 0;
  // A moving mean over the pages that were waited for.
  double read_seconds_ = 0;

  std::optional<BlockNumber> last_block_;
  // A block that the callback gave when no further read could be started.
  std::optional<BlockNumber> ungot_;
  bool paused_ = false;
  bool ended_ = false;

  ReadStreamStats stats_;
};

}  // namespace walahead
