// --start and --end, as every kind of source applies them.
#pragma once

#include <algorithm>
#include <vector>

#include "wal/record_decoder.h"

namespace walahead {

// Drops the records that begin before `start` or end after `end`. True if `end` was passed.
inline bool TrimToRange(std::vector<Record>& records, Lsn start, Lsn end) {
  const size_t count = records.size();
  if (count > 0 && records.back().end > end) {
    // As in pg_waldump, the padding after a record need not be in the range.
    const auto past = std::ranges::find_if(records, [&](const Record& record) {
      const Lsn last =
          IsSwitch(record) ? record.lsn + record.length : record.end - (-record.length & 7);
      return record.lsn >= end || last > end;
    });
    records.erase(past, records.end());
  }
  const bool passed = records.size() < count;
  records.erase(records.begin(), std::ranges::lower_bound(records, start, {}, &Record::lsn));
  return passed;
}

}  // namespace walahead
