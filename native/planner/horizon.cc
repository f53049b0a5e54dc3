#include "planner/horizon.h"

#include <algorithm>
#include <utility>

namespace walahead {

Horizon::Horizon(uint32_t shared_buffers)
    : shared_buffers_(std::min(shared_buffers, kMaxMisses)), buffers_(shared_buffers_) {}

bool Horizon::Remember(PageId page) {
  if (recent_.size() >= kMaxMisses / 4) older_ = std::exchange(recent_, {});
  return !recent_.Insert(page) || older_.Contains(page);
}

void Horizon::AddWrite(PageId victim) {
  const auto turn = static_cast<uint32_t>(end_turn());
  const size_t pages = writes_.size();
  Writes& writes = writes_[victim];
  if (writes_.size() > pages) {
    writes.first = turn;
  } else {
    (*this)[end_turn() - (turn - writes.last)].written_again = turn - writes.last;
  }
  writes.last = turn;
}

// Returns the page that is pushed out.
std::optional<PageId> Horizon::TakeBuffer(PageId page) {
  if (shared_buffers_ == 0) return page;
  const BufferId buffer = buffers_.ChooseVictim();
  const BufferDirectory::Entry before = buffers_[buffer];
  buffers_.Assign(buffer, page);
  filled_.resize(buffers_.used());
  filled_[buffer] = {static_cast<uint32_t>(end_turn()), uses_};
  return before.valid ? std::optional(before.page) : std::nullopt;
}

void Horizon::AddMiss(PageId page, bool reads, Lsn lsn) {
  const auto turn = static_cast<uint32_t>(end_turn());
  Miss miss{.page = page, .lsn = lsn, .use = uses_, .reads = reads, .repeats = Remember(page)};
  if (const Writes* writes = writes_.Find(page)) {
    miss.since_written = turn - writes->last;
    (*this)[end_turn() - miss.since_written].victim_returns = miss.since_written;
  }
  if (const std::optional<PageId> victim = TakeBuffer(page)) {
    miss.has_victim = true;
    miss.victim = *victim;
    AddWrite(miss.victim);
  }
  misses_.push_back(miss);
}

void Horizon::NoteWastedPrefetch(BufferId buffer) {
  const uint32_t index = filled_[buffer].turn - static_cast<uint32_t>(first_turn_);
  if (index < misses_.size() && !misses_[index].reads) misses_[index].prefetched_in_vain = true;
}

void Horizon::PopFront() {
  const Miss& miss = misses_.front();
  if (miss.written_again != 0) {
    writes_[miss.victim].first += miss.written_again;
  } else if (miss.has_victim) {
    writes_.Erase(miss.victim);
  }
  misses_.pop_front();
  ++first_turn_;
}

void Horizon::ForgetPages() {
  buffers_ = BufferDirectory(shared_buffers_);
  recent_ = older_ = {};
}

}  // namespace walahead
