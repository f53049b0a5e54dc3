// A memory of recent blocks that is costly to reach, such as one in another language, and so is
// asked about many blocks at once.
//
// What the prefetcher looks up depends on earlier answers: a block that is not found, and proves to
// lie past its file's end, has the relation filtered for a while. A memory cannot take back what it
// has seen, so a batch holds only look-ups that are sure to be made if each pivotal one before them
// is found. The counters are therefore exactly those of asking about one block at a time.
#pragma once

#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "walahead/prefetch/recent_cache.h"

namespace walahead {

// One entry in each array for each look-up.
struct LookUps {
  static constexpr size_t kMaxCount = 4096;

  std::vector<BlockKey> keys;
  std::vector<Lsn> lsns;
  std::vector<uint8_t> overwritten;
  std::vector<uint8_t> pivotal;
  // Set, with no look-up, to tell of the checkpoint whose record is there.
  Lsn checkpoint = 0;
};

// Fills `found` with 1 or 0 for each look-up in order, and stops after a pivotal one that is 0.
using RememberAll = std::function<void(const LookUps&, std::vector<uint8_t>& found)>;

class BatchedRecent {
 public:
  explicit BatchedRecent(RememberAll remember_all) : remember_all_(std::move(remember_all)) {}

  bool Remember(const BlockKey& key, Lsn lsn) {
    if (next_ >= found_.size() || batch_.keys[next_] != key || batch_.lsns[next_] != lsn)
      throw std::logic_error("the prefetcher made a look-up that it had not foreseen");
    return found_[next_++] != 0;
  }

  // Where replay will be at each look-up depends on the answers, so the memory cannot be told.
  void Expire(Lsn /*lsn*/) {}

  void Checkpoint(Lsn lsn) {
    std::vector<uint8_t> none;
    remember_all_({.checkpoint = lsn}, none);
  }

  // Called before each Remember.
  template <typename Prefetcher>
  void Prepare(const Prefetcher& prefetcher) {
    if (next_ < found_.size()) return;
    batch_.keys.clear();
    batch_.lsns.clear();
    batch_.overwritten.clear();
    batch_.pivotal.clear();
    size_t pivots = 0;
    prefetcher.Foresee([&](const BlockKey& key, Lsn lsn, bool overwritten, bool pivotal) {
      batch_.keys.push_back(key);
      batch_.lsns.push_back(lsn);
      batch_.overwritten.push_back(overwritten ? 1 : 0);
      batch_.pivotal.push_back(pivotal ? 1 : 0);
      pivots += pivotal ? 1 : 0;
      return pivots < kMaxPivots && batch_.keys.size() < LookUps::kMaxCount;
    });
    remember_all_(batch_, found_);
    next_ = 0;
  }

 private:
  // What follows a pivot may be listed for nothing, so not too much of it is.
  static constexpr size_t kMaxPivots = 64;

  RememberAll remember_all_;
  LookUps batch_;
  std::vector<uint8_t> found_;
  size_t next_ = 0;
};

}  // namespace walahead
