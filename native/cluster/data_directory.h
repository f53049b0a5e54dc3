// A cluster's data directory, which is only ever read.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/control_file.h"
#include "walahead/base/types.h"

namespace walahead {

// What walahead-restore keeps in pg_wal while it runs.
inline constexpr std::string_view kSpoolFolder = "walahead-spool";

inline constexpr Oid kDefaultTablespace = 1663;
inline constexpr Oid kGlobalTablespace = 1664;

// Where a fork's first file lies within a data directory of that release: "base/5/16384_vm".
std::string RelationPath(const RelationFork& fork, int version);

// The file of a fork that holds `block`: "16384", "16384.1" and so on.
std::string ForkFilePath(const std::string& fork_path, BlockNumber block);

// The blocks in all files of a fork, or nothing if it has no file.
std::optional<BlockNumber> ForkSize(const std::string& fork_path);
// The same for files that are only listed. `bytes_of` gives nothing for one that is not.
std::optional<BlockNumber> ForkSize(
    const std::string& fork_path,
    const std::function<std::optional<uint64_t>(const std::string&)>& bytes_of);

// Where tablespace_map puts each tablespace. Empty unless a backup_label has the server obey it.
std::map<Oid, std::string> ReadTablespaceMap(const std::string& pgdata);

// Tells a data directory that is being made or removed from a path that is simply wrong: what is
// there, in words, if `pgdata` has no whole pg_control and may yet get one.
std::optional<std::string_view> WhyUnfinished(const std::string& pgdata);

class DataDirectory {
 public:
  struct RedoPoint {
    Lsn lsn;
    Timeline timeline;
    // The record that names it, which the server reads first.
    Lsn checkpoint = 0;
  };

  static bool IsOne(const std::string& path);
  // The one that a relation's file lies in, if any.
  static std::optional<std::string> Above(const std::string& file);

  explicit DataDirectory(std::string path, std::optional<int> assume_version = {});

  const std::string& path() const { return path_; }
  std::string wal_path() const { return path_ + "/pg_wal"; }

  // As it was when this object was made.
  const ControlFile& control() const { return control_; }

  bool is_backup() const;
  bool is_incremental() const;

  // Where recovery would start: backup_label overrides pg_control.
  RedoPoint redo_point() const;

  // The timeline on which recovery starts, or which it had reached.
  Timeline newest_timeline() const {
    return std::max({redo_point().timeline, control_.timeline, control_.min_recovery_timeline});
  }

  // Those that are linked or mapped.
  std::set<Oid> Tablespaces() const;
  // The folders of tablespaces that are linked or mapped, and are not there.
  std::vector<std::string> MissingTablespaces() const;

  // The fork's first file.
  std::string PathOf(const RelationFork& fork) const;

 private:
  std::string TablespacePath(Oid tablespace) const;

  std::string path_;
  ControlFile control_;
  std::string tablespace_folder_;
  // A restored backup has no links until the server starts.
  std::map<Oid, std::string> mapped_tablespaces_;
};

}  // namespace walahead
