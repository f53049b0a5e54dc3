// What a stretch of WAL is made of.
#pragma once

#include <array>
#include <vector>

#include "walahead/wal/source.h"

namespace walahead {

struct RefTotals {
  uint64_t refs = 0;
  uint64_t images = 0;
  // As stored: less the hole, and compressed.
  uint64_t image_bytes = 0;

  RefTotals& operator+=(const RefTotals& other) {
    refs += other.refs;
    images += other.images;
    image_bytes += other.image_bytes;
    return *this;
  }
};

struct RecordTotals : RefTotals {
  uint64_t records = 0;
  uint64_t bytes = 0;

  RecordTotals& operator+=(const RecordTotals& other) {
    RefTotals::operator+=(other);
    records += other.records;
    bytes += other.bytes;
    return *this;
  }
};

struct RelationTotals : RefTotals {
  Relation relation;
  std::optional<std::string> name;
};

struct HotBlock {
  RelationFork file;
  BlockNumber block = 0;
  uint64_t refs = 0;
  std::optional<std::string> name;
};

struct WalStats {
  int version = 0;
  uint32_t segment_size = 0;
  Lsn start = 0;
  EndOfWal end;
  // In microseconds since 1970.
  std::optional<int64_t> first_commit;
  std::optional<int64_t> last_commit;
  RecordTotals total;
  std::array<RecordTotals, 256> by_rmgr;
  // Both with the most references first.
  std::vector<RelationTotals> by_relation;
  std::vector<HotBlock> hot_blocks;
  // By how much a hot block's count may be too low.
  uint64_t hot_undercount = 0;
  double seconds = 0;
};

WalStats GatherStats(SourceOptions options, size_t hot_blocks, bool names, Task& task);

}  // namespace walahead
