// All that walahead-restore has on disk while it runs:
//
//   pg_wal/walahead-spool/       locked by the background process
//     address                    of the socket at which it takes calls
//     given-up                   in its place, if calls are to go on without that process
//     status.json                for `walahead follow`
//     segments/                  with --spool, a link to a folder there
//       000000010000000000000017     checked and synced
//       .fetch-Ab12Cd/               a fetch in progress
//     used-up                    the command gives each file only once; stays until recovery ends
//
// It lies in pg_wal so that handing a segment over is a rename, and so that base backups skip it.
#pragma once

#include <optional>
#include <string>

#include "cluster/data_directory.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead::restore {

// How long a fetch may take to finish once it is of no more use.
inline constexpr double kGraceSeconds = 2;

class Spool {
 public:
  // Makes the outer folder if it is not there.
  explicit Spool(const DataDirectory& pgdata);

  // When it last began or ended a fetch, on the monotonic clock.
  static std::optional<double> LastUsed(const DataDirectory& pgdata);
  // Whether an earlier start of this recovery has found that this command uses up its file.
  static bool WasUsedUp(const DataDirectory& pgdata, const std::string& command);

  const std::string& folder() const { return folder_.path(); }
  const std::string& segments() const { return segments_; }
  std::string status_path() const { return folder_.path() + "/status.json"; }
  // Whoever removes this file retires the background process, which then starts no more fetches.
  std::string address_path() const { return Concat("/proc/self/fd/", fd(), "/address"); }
  // The %p of a command that works only in pg_wal itself.
  static std::string BesidePath(const DataDirectory& pgdata);
  int fd() const { return folder_.fd(); }

  // True if no background process has it. The lock passes to children, and ends with the last of
  // them.
  bool TryLock() const;

  // For a holder that is of no use, and may stay: no call waits for it from now on.
  void GiveUp() const;
  bool given_up() const { return Exists(folder_.path() + "/given-up"); }

  // The rest is for the lock's holder.

  // Undoes GiveUp.
  void TakeOver() const;

  // Removes what an earlier holder left, and makes the segments' folder: under `parent`, unless
  // that is empty.
  void Prepare(const std::string& parent) const;

  // How many segments it may hold now, given that it holds `held`. It never takes more than half of
  // what would be free without it, so it shrinks as others fill the disk.
  size_t Room(size_t held, uint32_t segment_size) const;

  void NoteUsedUp(const std::string& command, bool is_used_up) const;

  // Both end running fetches first.
  void RemoveSegments() const;
  void Remove() const;

 private:
  std::string ExternalName() const;

  const DataDirectory pgdata_;
  const File folder_;
  const std::string segments_;
};

}  // namespace walahead::restore
