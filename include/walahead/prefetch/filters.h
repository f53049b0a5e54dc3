// Relations and databases that the prefetcher must keep off until a record has been replayed,
// because their files are not there yet or are about to be cut.
#pragma once

#include <algorithm>
#include <vector>

#include "walahead/wal/record.h"

namespace walahead {

// A filter lasts no longer than the look-ahead, so there are few, and a list serves.
class Filters {
 public:
  // A relation has one filter: adding again keeps the lower block and takes the later record.
  void Add(const Relation& relation, BlockNumber from, Lsn until) {
    const auto filter = std::ranges::find(filters_, relation, &Filter::relation);
    if (filter == filters_.end()) {
      filters_.push_back({relation, from, until});
    } else {
      *filter = {relation, std::min(filter->from, from), until};
    }
  }

  void AddDatabase(Oid database, Lsn until) { Add({.database = database}, 0, until); }

  bool Covers(const BlockRef& ref) const {
    for (const Filter& filter : filters_) {
      if (filter.relation == ref.relation
              ? ref.block >= filter.from
              : filter.relation == Relation{.database = ref.relation.database}) {
        return true;
      }
    }
    return false;
  }

  // The WAL before `replayed` is done.
  void Expire(Lsn replayed) {
    if (filters_.empty()) return;
    std::erase_if(filters_, [&](const Filter& filter) { return filter.until < replayed; });
  }

 private:
  struct Filter {
    Relation relation;
    BlockNumber from;
    Lsn until;
  };

  std::vector<Filter> filters_;
};

}  // namespace walahead
