// All that walahead-restore has on disk while it runs:
//
//   pg_wal/walahead-spool/       locked by the background process
//     socket                     where it takes calls
//     status.json                for `walahead follow`
//     segments/                  with --spool, a link to a folder there
//       000000010000000000000017     checked and synced
//       .fetch-Ab12Cd/               a fetch in progress
//
// It lies in pg_wal so that handing a segment over is a rename, and so that base backups skip it.
#pragma once

#include <optional>
#include <string>

#include "base/file.h"
#include "cluster/data_directory.h"

namespace walahead::restore {

class Spool {
 public:
  // Makes the outer folder if it is not there.
  explicit Spool(const DataDirectory& pgdata);

  static std::string SegmentsOf(const DataDirectory& pgdata);

  const std::string& segments() const { return segments_; }
  std::string status_path() const { return folder_.path() + "/status.json"; }
  // Short enough for a socket's address, wherever the data directory is.
  std::string socket_path() const;
  int fd() const { return folder_.fd(); }

  // True if no background process has it. The lock passes to children, and ends with the last of
  // them.
  bool TryLock() const;

  // The rest is for the lock's holder.

  // Removes what an earlier holder left, but for running fetches, and makes the segments' folder:
  // under `parent`, unless that is empty.
  void Prepare(const std::string& parent) const;

  // How many segments it may hold now, given that it holds `held`. It never takes more than half of
  // what would be free without it, so it shrinks as others fill the disk.
  size_t Room(size_t held, uint32_t segment_size) const;

  // Both wait for running fetches first.
  void RemoveSegments() const;
  void Remove() const;

 private:
  std::string ExternalName() const;

  const File folder_;
  const std::string segments_;
};

}  // namespace walahead::restore
