#include "replay/belady.h"

#include <bit>
#include <utility>

namespace walahead {

void Belady::Moments::Insert(Time moment) {
  for (std::vector<uint64_t>& words : levels_) {
    if (moment / 64 >= words.size()) words.resize(moment / 64 + 1);
    const uint64_t before = words[moment / 64];
    words[moment / 64] |= uint64_t{1} << (moment % 64);
    if (before != 0) return;
    moment /= 64;
  }
}

bool Belady::Moments::TakeLatest(Time limit) {
  const auto highest = [](Time word, uint64_t bits) {
    return word * 64 + static_cast<Time>(63 - std::countl_zero(bits));
  };
  // Up, until a word has a bit at or before the limit; then down along the highest bits.
  size_t level = 0;
  uint64_t bits = 0;
  for (;; ++level, limit = limit / 64 - 1) {
    if (limit / 64 < levels_[level].size())
      bits = levels_[level][limit / 64] & (~uint64_t{0} >> (63 - limit % 64));
    if (bits != 0) break;
    if (limit < 64) return false;
  }
  Time moment = highest(limit / 64, bits);
  while (level > 0) moment = highest(moment, levels_[--level][moment]);

  for (std::vector<uint64_t>& words : levels_) {
    words[moment / 64] &= ~(uint64_t{1} << (moment % 64));
    if (words[moment / 64] != 0) break;
    moment /= 64;
  }
  return true;
}

Belady::Time Belady::Use(PageId page) {
  if (last_use_.size() >= max_tracked_ || now_ + 1 == Moments::kEnd) [[unlikely]] {
    last_use_ = FlatMap<PageId, Time>();
    let_go_ = {};
    now_ = 0;
    frames_used_ = 0;
    credit_ = frames_;
  }
  return std::exchange(last_use_[page], ++now_);
}

bool Belady::KeepSince(Time last_use) {
  if (last_use + 1 == now_) return true;
  if (!let_go_.TakeLatest(last_use)) {
    if (frames_used_ + 1 >= frames_) return false;
    ++frames_used_;
  }
  let_go_.Insert(now_ - 1);
  return true;
}

void Belady::Need(PageId page, bool is_old) {
  if (const Time last_use = Use(page)) {
    if (!KeepSince(last_use)) ++misses_;
    return;
  }
  if (!is_old) return;
  if (used_.Insert(page)) {
    first_misses_.Insert(page);
    ++misses_;
  } else if (credit_ > 0) {
    --credit_;
  } else {
    ++misses_;
  }
}

void Belady::Overwrite(PageId page) {
  if (Use(page) == 0) used_.Insert(page);
}

}  // namespace walahead
