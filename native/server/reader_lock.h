// Lets only one program read ahead for a server at a time, whichever containers they run in.
//
// Each holds a shared lock on one byte of the folder pg_wal, which needs no right to write and goes
// with its process. The byte's number says what it is and when it came, and the lowest has the
// turn.
#pragma once

#include <optional>
#include <string>

#include "walahead/base/file.h"

namespace walahead {

// Those that the user runs by hand, with flags of their own, come first. Of two alike, the newer
// does.
enum class Reader { kWarm, kFollow, kRestore };

class ReaderLock {
 public:
  ReaderLock(const std::string& pgdata, Reader reader);

  // Also where the file system has no locks.
  bool has_turn() const;

 private:
  File folder_;
  off_t place_;
};

// The one that has the turn.
std::optional<Reader> ReaderOf(const std::string& pgdata);

}  // namespace walahead
