#include "planner/scout.h"

#include <algorithm>

namespace walahead {
namespace {

// A full horizon is filled again only from here, since needs that come a few at a time do not
// merge.
constexpr double kRefillBelow = 0.6;

// With reads waiting, the planner must soon be pumped again. With none, a longer look makes a
// better first plan.
constexpr uint64_t kBusySliceBytes = uint64_t{2} << 20;
constexpr uint64_t kIdleSliceBytes = uint64_t{32} << 20;

}  // namespace

double Scout::Fullness(Lsn position) const {
  // The position may be known only to the segment, so always be well into the next one.
  const uint64_t reach =
      std::max(std::min(reach_, planner_.budget_bytes()),
               std::max(uint64_t{2} * source_->info().segment_size, kBusySliceBytes));
  const auto ahead = static_cast<double>(scanned_ - std::min(position, scanned_));
  return std::max(planner_.fullness(), ahead / static_cast<double>(reach));
}

bool Scout::Scan(Lsn position) {
  full_ = Fullness(position) >= (full_ ? kRefillBelow : 1);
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
    planner_.Advance(position);
    full_ = Fullness(position) >= 1;
  }
  return !full_ && !ended_;
}

void Scout::Resume() {
  if (std::exchange(ended_, false)) source_->Resume();
}

}  // namespace walahead
