// A cluster's data directory, which is only ever read.
#pragma once

#include <optional>
#include <string>

#include "base/types.h"
#include "cluster/control_file.h"

namespace walahead {

// What walahead-restore keeps in pg_wal while it runs.
inline constexpr std::string_view kSpoolFolder = "walahead-spool";

// The file of a fork that holds `block`: "16384", "16384.1" and so on.
std::string ForkFilePath(const std::string& fork_path, BlockNumber block);

// The blocks in all files of a fork, or nothing if it has no file.
std::optional<BlockNumber> ForkSize(const std::string& fork_path);

class DataDirectory {
 public:
  struct RedoPoint {
    Lsn lsn;
    Timeline timeline;
  };

  static bool IsOne(const std::string& path);

  explicit DataDirectory(std::string path, std::optional<int> assume_version = {});

  const std::string& path() const { return path_; }
  std::string wal_path() const { return path_ + "/pg_wal"; }

  // As it was when this object was made.
  const ControlFile& control() const { return control_; }

  // Where recovery would start: backup_label overrides pg_control.
  RedoPoint redo_point() const;

  // The fork's first file.
  std::string PathOf(const RelationFork& fork) const;

 private:
  std::string path_;
  ControlFile control_;
  std::string tablespace_folder_;
};

}  // namespace walahead
