// Which chunk each thread makes next. It only keeps the books: the caller locks, and does the work.
//
// The chunks of a plain segment go to whoever asks, in order. A compressed segment cannot be
// entered in the middle, so one thread at a time holds it. The one that is being read is left to
// the reader, who uses each chunk while it is in the cache, and the helpers take those after it:
//
//   plain        | used | reader | helper | helper | reader |      |      |
//   compressed   | used | reader |        |        || helper | helper |      |      ||
//                       ^ position                                         reach ^
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "wal/chunk.h"

namespace walahead {

class ChunkSchedule {
 public:
  struct Segment {
    // The first page that nobody has claimed.
    Lsn next;
    Lsn end;
    // The first to claim a chunk opens it.
    std::optional<OpenSegment> opened = {};
    // One thread has it to itself: to open it, or to expand a chunk.
    bool held = false;

    void Open(OpenSegment segment) {
      opened = std::move(segment);
      held = compressed();
    }

    bool compressed() const {
      return opened && opened->file && opened->file->codec() != Codec::kNone;
    }
  };

  struct Claim {
    // The reader may pass a segment, and drop it, while a helper is still in it.
    std::shared_ptr<Segment> segment;
    Lsn start;
    Lsn end;
  };

  enum class Role { kReader, kHelper };

  ChunkSchedule(uint32_t segment_size, unsigned helpers);

  // The reader wants the chunk with `lsn`, and nothing before it.
  void MoveTo(Lsn lsn);

  // The earliest chunk within reach that `role` may make.
  std::optional<Claim> ClaimNext(Role role);
  // The reader's chunk, which a helper has claimed already, if two can make it at once.
  std::optional<Claim> ClaimAgain() const;

  // Where the reader will be when there is enough room to be worth waking a helper for.
  Lsn RoomAt() const { return position_ + plain_reach_ / 2; }

 private:
  const uint32_t segment_size_;
  const Lsn plain_reach_;
  const Lsn compressed_reach_;
  Lsn position_ = 0;
  // Consecutive, from the one with the position on.
  std::deque<std::shared_ptr<Segment>> segments_;
};

}  // namespace walahead
