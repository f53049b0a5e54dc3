// How many rows each running transaction has deleted and updated, by file.
#pragma once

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
    uint32_t& head = heads_[xid];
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
    uint64_t total = 0;
    ForEachXid(end, [&](uint32_t head) {
      for (uint32_t at = head; at != kNone; at = entries_[at].next) total += entries_[at].rows;
    });
    std::map<std::pair<Relation, bool>, uint64_t> sums;
    ForEachXid(end, [&](uint32_t head) {
      for (uint32_t at = head; at != kNone;) {
        Entry& entry = entries_[at];
        if (total >= least) sums[{entry.file, entry.is_update != 0}] += entry.rows;
        at = std::exchange(entry.next, std::exchange(spare_, at));
      }
    });
    heads_.Erase(end.xid);
    for (const uint32_t xid : end.subxids) heads_.Erase(xid);
    std::vector<Count> counts;
    for (const auto& [key, rows] : sums) counts.push_back({key.first, key.second, rows});
    return counts;
  }

 private:
  static constexpr uint32_t kNone = 0;

  struct Entry {
    Relation file;
    uint32_t next = kNone;
    uint64_t is_update : 1;
    uint64_t rows : 63;
  };

  template <typename Visit>
  void ForEachXid(const TransactionEnd& end, Visit visit) {
    if (const uint32_t* head = heads_.Find(end.xid)) visit(*head);
    for (const uint32_t xid : end.subxids) {
      if (const uint32_t* head = heads_.Find(xid)) visit(*head);
    }
  }

  FlatMap<uint32_t, uint32_t> heads_{1024};
  // The first is not used.
  std::vector<Entry> entries_{1};
  uint32_t spare_ = kNone;
};

}  // namespace walahead
