// What a record means besides its pages, in dump's words. lib/wal/text/details.ts reads both back.
#pragma once

#include <string>

#include "catalog/catalog.h"

namespace walahead {

// Most records cannot.
inline bool MayHaveDetails(const Record& record) {
  return record.ref_count == 0 && record.rmgr <= kRmgrStorage;
}

// Each appends its parts, if it has any, with a separator before each. `names` may be null.

// ,"transaction":{"xid":813,...}
void AppendDetailsAsJson(const RecordBatch& batch, const Record& record, Catalog* names,
                         std::string& out);
// ; time 2031-07-01T12:00:00.250000Z; dropped 1663/5/16396
void AppendDetailsAsText(const RecordBatch& batch, const Record& record, std::string& out);

// With its quotes, or null.
std::string JsonString(const std::optional<std::string>& text);

}  // namespace walahead
