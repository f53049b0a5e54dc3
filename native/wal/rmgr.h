// Resource managers, and the record types that effects depend on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "walahead/wal/record.h"

namespace walahead {

// The high four bits of a record's info byte belong to its resource manager.
inline constexpr uint8_t kRmgrInfoMask = 0xF0;

enum XlogInfo : uint8_t {
  kXlogShutdownCheckpoint = 0x00,
  kXlogOnlineCheckpoint = 0x10,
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

// The server counts time from the year 2000.
inline constexpr int64_t kEpochMicroseconds = int64_t{946'684'800} * 1'000'000;

// A commit or an abort, prepared or not.
inline bool EndsTransaction(uint8_t rmgr, uint8_t info) {
  constexpr uint8_t kCommit = 0x00;
  constexpr uint8_t kAbort = 0x20;
  constexpr uint8_t kAbortPrepared = 0x40;
  const uint8_t operation = info & 0x70;
  return rmgr == kRmgrTransaction &&
         (operation == kCommit || (operation >= kAbort && operation <= kAbortPrepared));
}

// Spelled as pg_waldump does: "Heap2", "custom128".
std::string RmgrName(uint8_t rmgr);

}  // namespace walahead
