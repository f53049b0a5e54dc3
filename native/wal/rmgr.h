// The kinds of record that more than one file looks into.
#pragma once

#include <cstdint>

#include "walahead/wal/record.h"

namespace walahead {

// The high four bits of a record's info byte belong to its resource manager.
inline constexpr uint8_t kRmgrInfoMask = 0xF0;
// In Heap, Heap2, BRIN and Transaction records, the top one is a flag.
inline constexpr uint8_t kInfoFlag = 0x80;
inline constexpr uint8_t kOperationMask = 0x70;

enum HeapInfo : uint8_t {
  kHeapInsert = 0x00,
  kHeapDelete = 0x10,
  kHeapUpdate = 0x20,
  kHeapHotUpdate = 0x40,
  kHeapLock = 0x60,
  kHeapInPlace = 0x70,
};

// Where the main data of a delete, an update or a lock has its flags.
inline constexpr size_t kTupleFlagsAt = 7;

enum XlogInfo : uint8_t {
  kXlogShutdownCheckpoint = 0x00,
  kXlogSwitch = 0x40,
  kXlogBackupEnd = 0x50,
  kXlogParameterChange = 0x60,
  kXlogRestorePoint = 0x70,
  kXlogEndOfRecovery = 0x90,
  kXlogImageForHint = 0xA0,
};

inline bool IsXlog(const Record& record, XlogInfo type) {
  return record.rmgr == kRmgrXlog && (record.info & kRmgrInfoMask) == type;
}

}  // namespace walahead
