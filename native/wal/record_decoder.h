// One record's bytes, with page headers gone, into its references, effects and images.
#pragma once

#include "cluster/wal_layout.h"
#include "wal/rmgr.h"
#include "walahead/wal/record.h"
#include "walahead/wal/source.h"

namespace walahead {

// The rest of a switch record's segment is unused.
inline bool IsSwitch(const Record& record) {
  return record.rmgr == kRmgrXlog && (record.info & kRmgrInfoMask) == kXlogSwitch;
}

// These return what is wrong, as "has ...", or null.

// What can be checked before the rest of the record is at hand. `previous` is the record before
// this one, or 0 if that is unknown.
inline const char* CheckRecordHeader(const RecordHeader& header, Lsn lsn, Lsn previous) {
  if (header.length < kRecordHeaderSize || header.length > kMaxRecordLength) {
    return "has an impossible length";
  }
  if (header.rmgr > kRmgrLastBuiltin && header.rmgr < kRmgrFirstCustom) {
    return "has an unknown resource manager";
  }
  if (previous != 0 ? header.previous != previous : header.previous >= lsn) {
    return "has no link to the record before it";
  }
  return nullptr;
}

// `record` is a whole record whose header has been checked.
bool HasValidCrc(Bytes record);

// Checks the CRC of a record that lies in batch.bytes, and only then parses and appends it. `end`
// is where its last byte ends, rounded up. A failure leaves the batch as it was.
const char* DecodeRecord(const WalFormat& format, Detail detail, Bytes bytes, Lsn lsn, Lsn end,
                         RecordBatch& batch);

// Decompresses the batch's images now, up to a bound, so that redo need only copy them.
void ExpandImages(RecordBatch& batch);

// Writes a whole page from an image that is present. False if it does not decompress.
bool RestoreImage(const RecordBatch& batch, const BlockRef& ref, std::byte* page);

}  // namespace walahead
