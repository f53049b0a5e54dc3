// The recovery prefetcher of PostgreSQL 15 and later, with its memory of recent blocks made
// pluggable.
//
// Records pass through two queues. `decoded_` holds those that have been read and not yet replayed.
// `slots_` holds one entry for each reference that has been examined, and bounds the look-ahead:
//
//   decoded_   [ r1 ][ r2      ][ r3 ][ r4           ]     r1 goes to redo next
//   slots_     [ hit][ IO ][rep][ fpw][ IO ][ IO ] ...     r4 is partly examined
//
// Examining stops at `io_concurrency` slots in flight, or four times as many in all. Like the
// server, we never see a read complete: it counts as done when its record has been replayed. So the
// counters depend on the WAL and the settings alone, never on the disk or on how batches arrive.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "walahead/base/fixed_queue.h"
#include "walahead/prefetch/counters.h"
#include "walahead/prefetch/decode_buffer.h"
#include "walahead/prefetch/filters.h"
#include "walahead/prefetch/recent_cache.h"

namespace walahead {

struct PrefetcherSettings {
  // maintenance_io_concurrency; above 0.
  uint32_t io_concurrency = 16;
  uint32_t decode_buffer_bytes = uint32_t{512} << 10;
  // The proposed fix: a block that redo will overwrite counts as recent too.
  bool remember_overwrites = false;
  // If set, every decision is appended here.
  std::vector<Decision>* decisions = nullptr;
};

// What became of a block that the prefetcher asked for, at the replay position.
enum class FetchResult { kNoFile, kPastEnd, kInBuffers, kStarted };

// The side that replays. Bit i of `hits` says that the record's reference i was a hit.
template <typename Host>
concept PrefetchHost = requires(Host host, const BlockRef& ref, const RecordBatch& batch,
                                const Record& record, uint64_t hits) {
  { host.Prefetch(ref) } -> std::same_as<FetchResult>;
  host.Apply(batch, record, hits);
};

template <RecentCache Recent, PrefetchHost Host>
class Prefetcher {
 public:
  Prefetcher(Host& host, Recent recent, const PrefetcherSettings& settings)
      : host_(host),
        recent_(std::move(recent)),
        settings_(settings),
        max_slots_(size_t{kSlotsPerIo} * settings.io_concurrency),
        buffer_(settings.decode_buffer_bytes),
        decoded_(std::min(settings.decode_buffer_bytes / DecodeBuffer::kMinRecordBytes + 2,
                          kMaxDecoded)),
        slots_(max_slots_) {}

  // Has the host apply every record whose look-ahead is complete with this batch.
  void Feed(BatchPtr batch) {
    const RecordBatch* oldest = decoded_.empty() ? nullptr : decoded_.front().batch;
    while (!batches_.empty() && batches_.front().get() != oldest) batches_.pop_front();
    unread_ = batch->records;
    batches_.push_back(std::move(batch));
    Run();
  }

  // There is no more WAL: has the host apply the rest.
  void Finish() {
    finished_ = true;
    Run();
  }

  const Counters& counters() const { return counters_; }

  // For BatchedRecent: calls visit(key, lsn, overwritten, pivotal) for the look-up that is being
  // made and for those that are sure to follow, until it returns false. A look-up is pivotal if not
  // finding its block could add a filter, and so change the later ones.
  template <typename Visit>
  void Foresee(Visit visit) const {
    const bool sizes_stand = reshaped_ < replaying_;
    const auto foresee = [&](const Record& record, std::span<const BlockRef> refs) {
      size_t index = record.ref_count - refs.size();
      for (const BlockRef& ref : refs) {
        // A record's own reads may fill the queue, and then the rest of it is never examined.
        if (index++ >= settings_.io_concurrency && &ref != &unexamined_.front()) return false;
        const bool overwritten = IsOverwritten(ref);
        if (ref.fork != Fork::kMain || (overwritten && !settings_.remember_overwrites)) continue;
        // The filter may have expired by then, or not.
        if (!overwritten && filters_.Covers(ref)) return false;
        const bool pivotal = !overwritten && !(sizes_stand && host_.IsKnownToExist(ref));
        if (!visit(BlockKey{ref.relation, ref.block}, record.lsn, overwritten, pivotal))
          return false;
      }
      return true;
    };
    if (!foresee(*decoded_.back().record, unexamined_)) return;
    for (const Record& record : unread_) {
      if (record.reshapes || IsCheckpoint(record) ||
          !foresee(record, batches_.back()->RefsOf(record)))
        return;
    }
  }

 private:
  static constexpr uint32_t kSlotsPerIo = 4;
  // Bounds our memory under a huge decode buffer. Only records with no references get this far.
  static constexpr uint32_t kMaxDecoded = 1 << 16;

  struct Decoded {
    const RecordBatch* batch;
    const Record* record;
    uint64_t hits;
    uint32_t buffer_offset;
  };

  struct Slot {
    Lsn lsn;
    bool in_flight;
  };

  void Run() {
    while (LookAhead() && !decoded_.empty()) {
      const Decoded& next = decoded_.front();
      // The server never comes back to the rest of a record that it has handed to redo.
      if (decoded_.size() == 1) unexamined_ = {};
      replaying_ = next.record->lsn;
      host_.Apply(*next.batch, *next.record, next.hits);
      Release();
    }
  }

  // False if it needs a record that has not been fed yet; the next call carries on from there.
  bool LookAhead() {
    while (in_flight_ < settings_.io_concurrency && slots_.size() < max_slots_) {
      if (!unexamined_.empty()) {
        ExamineNext();
        continue;
      }
      if (!decoded_.empty() && replaying_ <= hold_) break;
      if (unread_.empty() && !finished_) return false;
      if (!Read()) {
        // After a failed read, the server drains its queue before it tries again.
        if (!decoded_.empty()) hold_ = decoded_.back().record->lsn;
        break;
      }
    }
    return true;
  }

  bool Read() {
    if (unread_.empty() || decoded_.size() == kMaxDecoded) return false;
    const Record& record = unread_.front();
    const std::optional<uint32_t> offset = buffer_.Admit(record);
    // A record that is too big for the buffer is read when redo needs it, and lives outside.
    if (!offset && !decoded_.empty()) return false;
    const RecordBatch& batch = *batches_.back();
    decoded_.Push({&batch, &record, 0, offset.value_or(0)});
    unread_ = unread_.subspan(1);
    unexamined_ = batch.RefsOf(record);
    if constexpr (requires { recent_.Checkpoint(record.lsn); }) {
      if (IsCheckpoint(record)) [[unlikely]]
        recent_.Checkpoint(record.lsn);
    }
    if (record.reshapes) [[unlikely]] {
      reshaped_ = record.lsn;
      for (const Effect& effect : batch.EffectsOf(record)) Anticipate(effect, record.lsn);
    }
    return true;
  }

  void Anticipate(const Effect& effect, Lsn lsn) {
    if (effect.fork != Fork::kMain) return;
    switch (effect.kind) {
      case EffectKind::kCreate:
      case EffectKind::kTruncate:
      case EffectKind::kGuard:
        return filters_.Add(effect.relation, effect.block, lsn);
      case EffectKind::kCopyDatabase:
        return filters_.AddDatabase(effect.relation.database, lsn);
      case EffectKind::kHold:
        hold_ = lsn;
        return;
      default:
        return;
    }
  }

  void ExamineNext() {
    Decoded& owner = decoded_.back();
    const Lsn lsn = owner.record->lsn;
    const BlockRef& ref = unexamined_.front();
    const Outcome outcome = Decide(ref, lsn);
    counters_.Count(outcome);
    if (outcome == Outcome::kHit)
      owner.hits |= uint64_t{1} << (owner.record->ref_count - unexamined_.size());
    slots_.Push({lsn, outcome == Outcome::kPrefetch});
    in_flight_ += outcome == Outcome::kPrefetch ? 1 : 0;
    unexamined_ = unexamined_.subspan(1);
    if (settings_.decisions != nullptr) [[unlikely]]
      settings_.decisions->push_back({lsn, ref, outcome});
  }

  Outcome Decide(const BlockRef& ref, Lsn lsn) {
    if (ref.fork != Fork::kMain) return Outcome::kOtherFork;
    const BlockKey key{ref.relation, ref.block};
    if (IsOverwritten(ref)) {
      if (settings_.remember_overwrites) Remember(key, lsn);
      return ref.has(BlockRef::kHasImage) ? Outcome::kSkipFpw : Outcome::kSkipInit;
    }
    if (filters_.Covers(ref)) return Outcome::kSkipNew;
    if (Remember(key, lsn)) return Outcome::kSkipRep;
    const FetchResult result = host_.Prefetch(ref);
    if (result == FetchResult::kInBuffers) return Outcome::kHit;
    if (result == FetchResult::kStarted) return Outcome::kPrefetch;
    filters_.Add(ref.relation, result == FetchResult::kNoFile ? 0 : ref.block, lsn);
    return Outcome::kSkipNew;
  }

  bool Remember(const BlockKey& key, Lsn lsn) {
    if constexpr (requires { recent_.Prepare(*this); }) recent_.Prepare(*this);
    return recent_.Remember(key, lsn);
  }

  // The oldest record has been replayed.
  void Release() {
    const Lsn replayed = replaying_ + 1;
    decoded_.Pop();
    if (decoded_.empty()) {
      buffer_.ReleaseAll();
    } else {
      buffer_.ReleaseUpTo(decoded_.front().buffer_offset);
    }
    for (; !slots_.empty() && slots_.front().lsn < replayed; slots_.Pop()) {
      in_flight_ -= slots_.front().in_flight ? 1 : 0;
    }
    filters_.Expire(replayed);
    recent_.Expire(replayed);
  }

  Host& host_;
  Recent recent_;
  const PrefetcherSettings settings_;
  const size_t max_slots_;
  Counters counters_;
  Filters filters_;
  DecodeBuffer buffer_;

  // Keeps alive what `decoded_` points into.
  std::deque<BatchPtr> batches_;
  // The rest of the newest batch, and of the newest decoded record.
  std::span<const Record> unread_;
  std::span<const BlockRef> unexamined_;
  bool finished_ = false;

  FixedQueue<Decoded> decoded_;
  FixedQueue<Slot> slots_;
  uint32_t in_flight_ = 0;
  // The record most recently given to redo. Nothing is read ahead until that is past `hold_`.
  Lsn replaying_ = 0;
  Lsn hold_ = 0;
  // The newest decoded record that may change the size of a file other than by extending it.
  Lsn reshaped_ = 0;
};

}  // namespace walahead
