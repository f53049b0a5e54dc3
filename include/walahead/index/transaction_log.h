// What became of a transaction, from a cluster's pg_xact and pg_multixact. It is asked only about
// rows whose hint bits do not say.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "walahead/base/task.h"
#include "walahead/base/types.h"

namespace walahead {

using TransactionId = uint32_t;

// A transaction that a crash ended is kRunning too. No snapshot sees the work of either.
enum class TransactionFate : uint8_t { kRunning, kCommitted, kAborted };

class TransactionLog {
 public:
  // With no `pgdata`, it is the data directory that `heap_path` lies in. If there is none, the
  // first question throws.
  TransactionLog(const std::optional<std::string>& pgdata, std::string heap_path, Task& task,
                 std::optional<int> assume_version = {});

  TransactionFate FateOf(TransactionId xid);

  // The member that updated or deleted the row, of a multixact that is known to have one.
  TransactionId UpdaterOf(uint32_t multixact);

 private:
  using Page = std::array<std::byte, kBlockSize>;

  // A folder of files that hold 32 pages each.
  struct Log {
    const char* folder;
    int name_digits = 4;
    std::unordered_map<uint64_t, Page> pages;
  };

  // Valid until the next call.
  const Page& PageOf(Log& log, uint64_t number);
  Error NotOnDisk(const std::string& what) const;

  const std::string heap_path_;
  Task& task_;
  std::optional<std::string> pgdata_;
  Log outcomes_{"pg_xact"};
  Log offsets_{"pg_multixact/offsets"};
  Log members_{"pg_multixact/members"};
  bool has_wide_multixacts_ = false;
  bool warned_ = false;
};

}  // namespace walahead
