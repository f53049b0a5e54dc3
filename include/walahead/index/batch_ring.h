// The batches that lie between an index scan and its look-ahead.
//
// An index gives its matches a leaf page at a time. To prefetch heap pages, something must run
// ahead of the scan, across leaves, and the leaves between the two must be kept until the scan has
// caught up. The ring keeps them, in the order of travel, under three positions:
//
//       parked_             head_                               tail_
//          |                 254        255         0             1      <- 8-bit, wrapping
//     +---------+        +---------+ +---------+ +---------+ + - - - - +
//     | 7 3 9 4 |        | 8 8 2 5 | | 1 6 6 0 | | 4 9 3 7 |    free        heap blocks
//     +---------+        +---------+ +---------+ +---------+ + - - - - +
//         ^                    ^                     ^
//        mark                 scan                prefetch
//
// The scan is always in the head batch, and releases a batch by leaving it. The prefetch position
// loads batches at the tail, and pauses when there is no room. If the scan overtakes it, it starts
// again from the scan's item. A change of direction releases all but the head, since the others
// then lie behind the scan.
//
// A merge join marks an item, and may return to it long after the scan has left its batch. The
// obvious design has the mark point at a batch that the ring also points at, and must then decide,
// on every path that releases batches, which of the two frees it. Here the question cannot arise.
// A batch has one owner, a unique_ptr: either its slot or parked_. When a marked batch leaves the
// head it is moved to parked_, and a restore moves it back. The mark itself is only an item number.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "walahead/base/error.h"
#include "walahead/index/direction.h"

namespace walahead {

inline constexpr unsigned kBatchRingSlots = 64;
static_assert(256 % kBatchRingSlots == 0, "a position must keep its slot when it wraps");

// `Batch` has size(), and is released by its destructor. For one thread.
template <typename Batch>
class BatchRing {
 public:
  // Gives the batch next to `from`, or null if there is none. With no `from`, gives the batch at
  // which a scan in that direction starts. A batch may be empty. If this throws, no position moves.
  using Source = std::function<std::unique_ptr<Batch>(const Batch* from, Direction)>;

  // Valid until the scan leaves the batch. False if there is no item.
  struct Item {
    const Batch* batch = nullptr;
    size_t index = 0;

    explicit operator bool() const { return batch != nullptr; }
  };

  explicit BatchRing(Source source, unsigned capacity = kBatchRingSlots)
      : source_(std::move(source)), capacity_(capacity) {
    if (capacity < 1 || capacity > kBatchRingSlots) {
      throw Error(ErrorCode::kRefused, "a ring holds 1 to ", kBatchRingSlots, " batches");
    }
  }

  // Batches in the ring, without a parked one.
  unsigned size() const { return static_cast<uint8_t>(tail_ - head_); }
  bool full() const { return size() == capacity_; }
  Direction direction() const { return direction_; }
  // By how many items the prefetch position is ahead of the scan; -1 if it is behind.
  int64_t lead() const { return lead_; }

  // Moves the scan by one item. It behaves as a scrollable cursor: having run off one end, it
  // stays there, and a step back gives the item at that end.
  Item Next(Direction direction) {
    if (direction != direction_) [[unlikely]] {
      Turn(direction);
      if (std::exchange(off_end_, false)) return At(scan_);
    }
    if (size() > 0 && !AtEdge(scan_)) [[likely]] {
      scan_.item += static_cast<int>(direction_);
    } else if (!EnterNextBatch()) {
      off_end_ = size() > 0;
      lead_ = -1;
      return {};
    }
    if (lead_ >= 0) --lead_;
    return At(scan_);
  }

  // Moves the prefetch position by one item, in the scan's direction. With no item, it has either
  // paused until the scan moves on, or PrefetchEnded.
  Item Prefetch() {
    if (!OnItem()) return {};
    if (lead_ < 0) {
      prefetch_ = scan_;
    } else if (!AtEdge(prefetch_)) {
      prefetch_.item += static_cast<int>(direction_);
    } else {
      if (PrefetchWouldLoad()) {
        if (full()) return {};
        std::unique_ptr<Batch> batch = LoadAfterTail();
        if (!batch) return {};
        Slot(tail_++) = std::move(batch);
      }
      prefetch_ = StartOf(prefetch_.batch + 1);
    }
    ++lead_;
    return At(prefetch_);
  }

  // Whether the next Prefetch needs a batch that the ring does not have.
  bool PrefetchWouldLoad() const {
    return lead_ >= 0 && AtEdge(prefetch_) && static_cast<uint8_t>(prefetch_.batch + 1) == tail_;
  }

  bool PrefetchEnded() const { return off_end_ || (exhausted_ && PrefetchWouldLoad()); }

  // Sends the prefetch position back to the scan, for a reader that has dropped its look-ahead.
  void RestartPrefetch() { lead_ = -1; }

  // Remembers the scan's item, in place of any earlier mark. False if the scan is on none.
  bool Mark() {
    if (!OnItem()) return false;
    parked_.reset();
    marked_item_ = scan_.item;
    return true;
  }

  // Puts the scan back on the marked item, which stays marked. No item if there is no mark.
  Item Restore() {
    if (!marked_item_) return {};
    if (parked_) {
      Truncate(0);
      Slot(tail_++) = std::move(parked_);
    }
    scan_ = {head_, *marked_item_};
    off_end_ = false;
    RestartPrefetch();
    return At(scan_);
  }

  // Releases every batch and the mark, for a rescan.
  void Reset() {
    Truncate(0);
    parked_.reset();
    marked_item_.reset();
    off_end_ = false;
  }

 private:
  struct Position {
    uint8_t batch = 0;
    size_t item = 0;
  };

  std::unique_ptr<Batch>& Slot(uint8_t batch) { return slots_[batch % kBatchRingSlots]; }
  const Batch& BatchAt(uint8_t batch) const { return *slots_[batch % kBatchRingSlots]; }
  Item At(Position position) const { return {&BatchAt(position.batch), position.item}; }
  bool OnItem() const { return size() > 0 && !off_end_; }
  bool forward() const { return direction_ == Direction::kForward; }

  Position StartOf(uint8_t batch) const {
    return {batch, forward() ? 0 : BatchAt(batch).size() - 1};
  }

  bool AtEdge(Position position) const {
    return position.item == (forward() ? BatchAt(position.batch).size() - 1 : 0);
  }

  // Passes over empty batches, so that every batch in the ring has an item to stand on.
  std::unique_ptr<Batch> LoadAfterTail() {
    if (exhausted_) return nullptr;
    std::unique_ptr<Batch> batch = source_(size() > 0 ? &BatchAt(tail_ - 1) : nullptr, direction_);
    while (batch && batch->size() == 0) batch = source_(batch.get(), direction_);
    exhausted_ = !batch;
    return batch;
  }

  bool EnterNextBatch() {
    std::unique_ptr<Batch> loaded;
    if (size() <= 1) {
      loaded = LoadAfterTail();
      if (!loaded) return false;
    }
    if (size() > 0) {
      std::unique_ptr<Batch> left = std::move(Slot(head_++));
      // A mark with no parked batch is in the head.
      if (marked_item_ && !parked_) parked_ = std::move(left);
    }
    if (loaded) Slot(tail_++) = std::move(loaded);
    scan_ = StartOf(head_);
    return true;
  }

  void Turn(Direction direction) {
    Truncate(1);
    direction_ = direction;
  }

  void Truncate(unsigned keep) {
    while (size() > keep) Slot(--tail_).reset();
    exhausted_ = false;
    RestartPrefetch();
  }

  const Source source_;
  const unsigned capacity_;

  std::array<std::unique_ptr<Batch>, kBatchRingSlots> slots_;
  uint8_t head_ = 0;
  uint8_t tail_ = 0;
  Direction direction_ = Direction::kForward;
  // The source has nothing beyond the tail.
  bool exhausted_ = false;

  // Each is on the item that it gave last. prefetch_ has a meaning only while lead_ >= 0.
  Position scan_;
  Position prefetch_;
  int64_t lead_ = -1;
  // The scan has tried to go beyond its item, which is the last.
  bool off_end_ = false;

  std::optional<size_t> marked_item_;
  std::unique_ptr<Batch> parked_;
};

}  // namespace walahead
