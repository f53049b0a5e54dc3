// What the background process has done, for the server's log and for `walahead follow`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"
#include "fetch/supply.h"

namespace walahead::restore {

// RestoreStatus in lib/supply/spool-status.ts explains each figure.
struct Report : Supply::Account {
  uint64_t spool_bytes = 0;
  uint64_t warmed_blocks = 0;

  std::string Summary() const;
  std::string Json() const;
};

// Rewritten in place, at one length: a rename would make ext4 flush it, and a full disk refuse it.
class StatusFile {
 public:
  explicit StatusFile(const std::string& path);

  // Writes now and then even with nothing new, since a reader takes an old file for a dead
  // process's.
  void Publish(const Report& report, double now);

 private:
  const File file_;
  std::string written_;
  double written_at_ = 0;
};

}  // namespace walahead::restore
