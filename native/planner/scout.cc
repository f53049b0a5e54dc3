#include "planner/scout.h"

#include <algorithm>

namespace walahead {
namespace {

// A full horizon is filled again only from here, so that WAL is read in long stretches.
constexpr double kRefillHorizonBelow = 0.6;

// With reads waiting, the planner must soon be pumped again. With none, a longer look makes a
// better first plan.
constexpr uint64_t kBusySliceBytes = uint64_t{2} << 20;
constexpr uint64_t kIdleSliceBytes = uint64_t{32} << 20;

}  // namespace

double Scout::Fullness() const {
  // The position may be known only to the segment, so always be well into the next one.
  const uint64_t least = std::max(uint64_t{2} * source_->info().segment_size, kBusySliceBytes);
  // WAL takes cache too. Reading it twice is worth while only to learn what the cache should keep.
  const uint64_t reach =
      std::max(planner_.farsighted() ? reach_ : std::min(reach_, planner_.memory().bytes()), least);
  const auto ahead = static_cast<double>(scanned_ - std::min(planner_.position(), scanned_));
  return std::max(planner_.fullness(), ahead / static_cast<double>(reach));
}

bool Scout::Scan() {
  full_ = Fullness() >= (full_ ? kRefillHorizonBelow : 1);
  const Lsn limit = scanned_ + (planner_.idle() ? kIdleSliceBytes : kBusySliceBytes);
  while (!full_ && !ended_ && scanned_ < limit) {
    const BatchPtr batch = source_->Next();
    ended_ = !batch;
    if (ended_) break;
    for (const Record& record : batch->records) {
      for (const Effect& effect : batch->EffectsOf(record)) {
        if (effect.touches_page())
          planner_.Note({effect.relation, effect.fork}, effect.block, effect.kind, record.lsn);
      }
    }
    scanned_ = batch->records.back().end;
    planner_.Advance(planner_.position());
    full_ = Fullness() >= 1;
  }
  return !full_ && !ended_;
}

void Scout::Resume() {
  if (std::exchange(ended_, false)) source_->Resume();
}

}  // namespace walahead
