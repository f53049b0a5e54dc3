// How many rows each running transaction has deleted and updated, by file.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/wal/meaning.h"

namespace walahead {

// One transaction may have a million subtransactions, so each has only a short list in one array.
class RowCounts {
 public:
  struct Count {
    Relation file;
    bool is_update;
    uint64_t rows;
  };

  void Add(uint32_t xid, const Relation& file, bool is_update) {
    uint32_t& head = HeadOf(xid);
    for (uint32_t* link = &head; *link != kNone; link = &entries_[*link].next) {
      Entry& entry = entries_[*link];
      if (entry.file != file || entry.is_update != is_update) continue;
      ++entry.rows;
      // To the front, where the next row will most likely look for it.
      if (link != &head) std::tie(head, entry.next, *link) = std::tuple(*link, head, entry.next);
      return;
    }
    if (spare_ == kNone) {
      spare_ = static_cast<uint32_t>(entries_.size());
      entries_.emplace_back();
    }
    const uint32_t place = std::exchange(spare_, entries_[spare_].next);
    entries_[place] = {file, std::exchange(head, place), is_update, 1};
  }

  // Forgets the transaction and its subtransactions. Gives their counts by file, or none if all
  // together are fewer than `least`.
  std::vector<Count> Take(const TransactionEnd& end, uint64_t least) {
    // All their lists become one.
    uint32_t all = kNone;
    uint64_t total = 0;
    const auto take = [&](uint32_t xid) {
      for (uint32_t at = std::exchange(HeadOf(xid), kNone); at != kNone;) {
        total += entries_[at].rows;
        at = std::exchange(entries_[at].next, std::exchange(all, at));
      }
    };
    take(end.xid);
    std::ranges::for_each(end.subxids, take);
    std::map<std::pair<Relation, bool>, uint64_t> sums;
    while (all != kNone) {
      Entry& entry = entries_[all];
      if (total >= least) sums[{entry.file, entry.is_update != 0}] += entry.rows;
      all = std::exchange(entry.next, std::exchange(spare_, all));
    }
    std::vector<Count> counts;
    for (const auto& [key, rows] : sums) counts.push_back({key.first, key.second, rows});
    return counts;
  }

 private:
  static constexpr uint32_t kNone = 0;
  // Neighbouring xids are at work together, so they share a place in the table.
  static constexpr uint32_t kGroup = 16;
  using Heads = std::array<uint32_t, kGroup>;

  struct Entry {
    Relation file;
    uint32_t next = kNone;
    uint64_t is_update : 1;
    uint64_t rows : 63;
  };

  // A group that has become empty goes when another is wanted.
  uint32_t& HeadOf(uint32_t xid) {
    if (xid / kGroup != group_number_) {
      if (*group_ == Heads{}) heads_.Erase(group_number_);
      group_number_ = xid / kGroup;
      group_ = &heads_[group_number_];
    }
    return (*group_)[xid % kGroup];
  }

  FlatMap<uint32_t, Heads> heads_{256};
  uint32_t group_number_ = 0;
  Heads* group_ = &heads_[0];
  // The first is not used.
  std::vector<Entry> entries_{1};
  uint32_t spare_ = kNone;
};

}  // namespace walahead
