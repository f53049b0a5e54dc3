#include "planner/cache_steward.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "planner/early_writer.h"

namespace walahead {
namespace {

constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

// Starting a write blocks while the device's queue is full.
constexpr uint32_t kRunsAtOnce = 16;

// A page cannot be dropped while it is being written, and we never wait for a write. It has ended
// once more have been started after it than a device's queue holds, or in time.
constexpr size_t kBlocksUnderWay = 384;
constexpr double kWriteSeconds = 0.2;

}  // namespace

void CacheSteward::Passed(const Miss& miss, uint64_t capacity) {
  if (held_.contains(miss.page)) {
    StopHoldingForRead(miss.page);
  } else if (miss.reads && miss.state != Miss::State::kWarm) {
    to_write_.push_back({miss.page.file, miss.page.block, 1});
  }
  if (!miss.has_victim) return;

  Held& victim = held_[miss.victim];
  victim.dirty = true;
  const uint64_t next_turn = horizon_.first_turn() - 1 + miss.victim_returns;
  if (miss.victim_returns != 0 && horizon_[next_turn].reads) {
    victim.read_turn = next_turn;
    reads_.emplace(next_turn, miss.victim);
  }
  Rank(DirtyRunAround(miss.victim));

  while (held_.size() > capacity) {
    if (runs_.empty() || (!reads_.empty() && *reads_.rbegin() > *runs_.rbegin())) {
      StopHoldingForRead(reads_.rbegin()->second);
    } else {
      Write(DirtyRunAround(runs_.rbegin()->second));
    }
  }
}

void CacheSteward::StopHoldingForRead(PageId page) {
  const auto held = held_.find(page);
  reads_.erase({std::exchange(held->second.read_turn, 0), page});
  if (held->second.dirty) return;
  held_.erase(held);
  leaving_.push_back({page, storage_.Now()});
}

Extent CacheSteward::DirtyRunAround(PageId page) const {
  const auto is_dirty = [&](BlockNumber block) {
    const auto held = held_.find({page.file, block});
    return held != held_.end() && held->second.dirty;
  };
  Extent run{page.file, page.block, 1};
  for (; is_dirty(run.first - 1); --run.first) ++run.count;
  while (is_dirty(run.end())) ++run.count;
  return run;
}

void CacheSteward::Rank(Extent run) {
  uint64_t joined = std::min(horizon_.NextWrite({run.file, run.first - 1}).value_or(kNever),
                             horizon_.NextWrite({run.file, run.end()}).value_or(kNever));
  for (PageId page{run.file, run.first}; page.block < run.end(); ++page.block) {
    runs_.erase({std::exchange(held_[page].run_rank, 0), page});
    joined = std::min(joined, horizon_.NextWrite(page).value_or(kNever));
  }
  if (joined == kNever || run.count >= kLongRun) return Write(run);

  // Pages that are held for a read anyway wait for free.
  const uint64_t now = horizon_.first_turn();
  uint64_t rank = now;
  for (PageId page{run.file, run.first}; page.block < run.end(); ++page.block) {
    const uint64_t read_turn = held_[page].read_turn;
    const bool is_free =
        read_turn != 0 && (reads_.size() < 2 || read_turn < reads_.rbegin()->first);
    rank += joined - (is_free ? std::min(read_turn, joined) : now);
  }
  held_[{run.file, run.first}].run_rank = rank;
  runs_.emplace(rank, PageId{run.file, run.first});
}

void CacheSteward::Write(Extent run) {
  to_write_.push_back(run);
  for (PageId page{run.file, run.first}; page.block < run.end(); ++page.block) {
    Held& held = held_[page];
    runs_.erase({std::exchange(held.run_rank, 0), page});
    held.dirty = false;
    if (held.read_turn == 0) held_.erase(page);
  }
}

void CacheSteward::Pump() {
  const double now = storage_.Now();
  for (uint32_t i = 0; i < kRunsAtOnce && behind(); ++i, to_write_.pop_front()) {
    const Extent run = to_write_.front();
    storage_.StartWriting(run);
    written_blocks_ += run.count;
    for (PageId page{run.file, run.first}; page.block < run.end(); ++page.block) {
      if (!held_.contains(page)) leaving_.push_back({page, now});
    }
  }
  for (; !leaving_.empty(); leaving_.pop_front()) {
    const auto [page, since] = leaving_.front();
    if (leaving_.size() <= kBlocksUnderWay && now - since < kWriteSeconds) break;
    if (held_.contains(page)) continue;
    storage_.Release({page.file, page.block, 1});
    ++released_blocks_;
  }
}

void CacheSteward::Clear() {
  held_.clear();
  reads_.clear();
  runs_.clear();
  to_write_.clear();
  leaving_.clear();
}

}  // namespace walahead
