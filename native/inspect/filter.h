// Which records dump and readWal give.
#pragma once

#include <algorithm>
#include <bitset>
#include <optional>

#include "walahead/wal/record.h"

namespace walahead {

// As in pg_waldump, one reference must meet all conditions on pages, and the record is then taken
// with all of its references.
struct RecordFilter {
  std::optional<Oid> tablespace;
  std::optional<Oid> database;
  std::optional<Oid> relation;
  std::optional<Fork> fork;
  std::optional<BlockNumber> block;
  std::optional<uint32_t> xid;
  // With none set, any.
  std::bitset<256> rmgrs;

  bool Matches(const BlockRef& ref) const {
    return ref.relation.number == relation.value_or(ref.relation.number) &&
           ref.relation.database == database.value_or(ref.relation.database) &&
           ref.relation.tablespace == tablespace.value_or(ref.relation.tablespace) &&
           ref.fork == fork.value_or(ref.fork) && ref.block == block.value_or(ref.block);
  }

  bool Matches(const Record& record, const RecordBatch& batch) const {
    if ((xid && record.xid != *xid) || (!rmgrs[record.rmgr] && rmgrs.any())) return false;
    if (!tablespace && !database && !relation && !fork && !block) return true;
    return std::ranges::any_of(batch.RefsOf(record),
                               [this](const BlockRef& ref) { return Matches(ref); });
  }
};

}  // namespace walahead
