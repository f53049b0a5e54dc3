// The segment and history files under some paths, found by their names alone.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/segment_name.h"

namespace walahead {

struct SegmentPath {
  std::string path;
  // Where the segment lies in a file that holds several.
  uint64_t offset = 0;
  // Among files of one name, lower is better: complete before partial, then the caller's order.
  size_t rank = 0;
};

class WalListing {
 public:
  using Segments = std::multimap<SegmentId, SegmentPath>;

  // Searches folders and their subfolders; of a data directory, only pg_wal. A file that is given
  // by itself may have any name. Throws if a path does not exist. The spool of walahead-restore is
  // only for readers that can take a gap as WAL that has not arrived.
  WalListing(std::vector<std::string> paths, bool with_spool, Task& task);

  const Segments& segments() const { return segments_; }
  const std::map<Timeline, std::string>& histories() const { return histories_; }

  // Lists again the folders that have changed.
  void Refresh();

 private:
  struct Folder {
    size_t rank;
    int depth;
    // In nanoseconds; 0 if it is too recent to prove that the folder has not changed since.
    int64_t modified;
  };

  void AddFolder(const std::string& path, size_t rank, int depth);
  void ListFolder(const std::string& path, Folder& folder);
  bool AddByName(const std::string& path, std::string_view name, size_t rank);
  void AddByHeader(const std::string& path, size_t rank);

  const std::vector<std::string> paths_;
  const bool with_spool_;
  Task& task_;
  Segments segments_;
  std::map<Timeline, std::string> histories_;
  std::map<std::string, Folder> folders_;
};

}  // namespace walahead
