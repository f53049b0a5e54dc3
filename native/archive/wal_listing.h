// The segment and history files under some paths, found by their names alone.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "archive/segment_file.h"
#include "cluster/segment_name.h"
#include "walahead/base/task.h"

namespace walahead {

struct SegmentPath : FilePart {
  // The place of the path that led to it, among those that were given.
  size_t rank = 0;
  // Its name says that it is not complete.
  bool partial = false;
  bool in_data_directory = false;
};

class WalListing {
 public:
  using Segments = std::multimap<SegmentId, SegmentPath>;

  // In one tar file, or one file of joined segments.
  static constexpr size_t kMaxSegmentsInFile = 250'000;

  // For a reader beside a server, which can take a gap as WAL that has not arrived. It also sees
  // the spool of walahead-restore.
  struct Tail {
    // Segments before this one, on any timeline, are left out.
    SegmentId first;
  };

  // Searches folders and their subfolders; of a data directory, only pg_wal. A file that is given
  // by itself may have any name, or be a tar file. Throws if a path does not exist.
  // `as_restore` leaves out what no restore command would find: a file with an unusual suffix, the
  // subfolders of a folder that has segments, and data directories within an archive.
  WalListing(const std::vector<std::string>& paths, std::optional<Tail> tail, Task& task,
             bool as_restore = false);

  const Segments& segments() const { return segments_; }
  const std::map<Timeline, FilePart>& histories() const { return histories_; }
  // Those with segments, in order.
  std::vector<Timeline> Timelines() const;
  // Whether several segments lie in one compressed file, which is cheap to read only in one pass.
  bool has_stream() const { return has_stream_; }

  // Lists again the folders that have changed.
  void Refresh();

 private:
  struct Folder {
    size_t rank;
    int depth;
    bool in_data_directory;
    // In nanoseconds; 0 if it is too recent to prove that the folder has not changed since.
    int64_t modified = 0;
    // A large folder is not listed again before this, in MonotonicSeconds.
    double rests_until = 0;
    std::vector<Segments::iterator> segments;
  };

  void AddFolder(const std::string& path, size_t rank, int depth, bool in_data_directory);
  void ListFolder(const std::string& path, Folder& folder);
  void AddBackupIn(const std::string& folder, size_t rank);
  bool IsTooOld(std::string_view name) const;
  bool AddByName(std::string_view name, SegmentPath place, Folder* folder = nullptr);
  void AddByContent(const std::string& path, size_t rank);
  void AddTar(InputFile& file, size_t rank);
  void RequireRoom(const std::string& path, size_t count) const;

  const std::optional<Tail> tail_;
  const bool as_restore_;
  // The last 16 digits of the name of `tail_->first`.
  const std::string first_position_;
  Task& task_;
  Segments segments_;
  std::map<Timeline, FilePart> histories_;
  std::map<std::string, Folder> folders_;
  bool has_stream_ = false;
};

}  // namespace walahead
