// Which records dump and readWal give.
#pragma once

#include <algorithm>
#include <bitset>
#include <optional>

#include "walahead/wal/meaning.h"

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

  bool Matches(const Relation& file) const {
    return file.number == relation.value_or(file.number) &&
           file.database == database.value_or(file.database) &&
           file.tablespace == tablespace.value_or(file.tablespace);
  }

  bool Matches(const BlockRef& ref) const {
    return Matches(ref.relation) && ref.fork == fork.value_or(ref.fork) &&
           ref.block == block.value_or(ref.block);
  }

  // One that makes, cuts or drops the relation that is asked for.
  bool Matches(const Effect& effect) const {
    if (!relation || block || effect.touches_page()) return false;
    if (effect.kind == EffectKind::kDropDatabase) return database == effect.relation.database;
    return Matches(effect.relation) &&
           (effect.kind == EffectKind::kDrop || effect.fork == fork.value_or(effect.fork));
  }

  bool IsOfTransaction(const Record& record, const RecordBatch& batch) const {
    if (record.xid == xid) return true;
    const auto end =
        record.rmgr == kRmgrTransaction ? TransactionEndOf(batch, record) : std::nullopt;
    return end && end->xid == xid;
  }

  bool Matches(const Record& record, const RecordBatch& batch) const {
    if ((xid && !IsOfTransaction(record, batch)) || (!rmgrs[record.rmgr] && rmgrs.any()))
      return false;
    if (!tablespace && !database && !relation && !fork && !block) return true;
    const auto matches = [this](const auto& each) { return Matches(each); };
    return std::ranges::any_of(batch.RefsOf(record), matches) ||
           (record.reshapes && std::ranges::any_of(batch.EffectsOf(record), matches));
  }
};

}  // namespace walahead
