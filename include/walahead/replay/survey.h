// A first pass over the WAL: checks all of it, and finds which files and pages it touches.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "walahead/storage/storage.h"
#include "walahead/wal/source.h"

namespace walahead {

// The same WAL meets different files on a standby and after a crash, and does not say which.
enum class SizeGuess {
  // As when the WAL began, as on a standby or a restored backup: a file reaches the last page that
  // is first used by a read or an image.
  kStart,
  // As when it ended, as after a crash: every page that it touches exists.
  kGrown,
};

// By FileId, in blocks; nothing for a fork that has no file.
using FileSizes = std::vector<std::optional<BlockNumber>>;

class Survey {
 public:
  // `observe` sees every batch, for a caller that would otherwise read the WAL again.
  Survey(SourceOptions options, Task& task,
         const std::function<void(const RecordBatch&)>& observe = {});

  // Options that read exactly the surveyed records again, even if the WAL has grown since.
  const SourceOptions& same_range() const { return options_; }

  const SourceInfo& info() const { return info_; }
  Lsn start() const { return *options_.start; }
  const EndOfWal& end() const { return end_; }
  uint64_t records() const { return records_; }
  uint64_t segments() const {
    return (options_.end - 1) / info_.usual_segment_size() - start() / info_.usual_segment_size() +
           1;
  }

  const FileTable& files() const { return files_; }
  // Sorted by file and block.
  const std::vector<Extent>& touched() const { return touched_; }
  uint64_t touched_pages() const { return touched_pages_; }

  bool sizes_known() const { return static_cast<bool>(info_.sizes); }

  // The sizes before recovery; `guess` is for those that are not known. The files of a database
  // that the WAL copies are among those, and count as there from the start.
  FileSizes Sizes(SizeGuess guess) const;

  // Throws unless a later pass, whose last record was at `last`, has found as many as this one.
  void RequireAllRead(uint64_t records, Lsn last) const;

 private:
  struct Evidence {
    // One past the last page that must have been there before, and the last that is touched.
    BlockNumber existing = 0;
    BlockNumber touched = 0;
    // Pages from here on were made by the WAL itself, after a creation or a truncation.
    BlockNumber remade_from = kInvalidBlock;
    bool created = false;
    bool copied = false;
  };

  class Collector;

  BlockNumber SizeAtStart(FileId file) const;

  SourceOptions options_;
  SourceInfo info_;
  EndOfWal end_;
  uint64_t records_ = 0;
  FileTable files_;
  std::vector<Evidence> evidence_;
  std::vector<Extent> touched_;
  uint64_t touched_pages_ = 0;
};

}  // namespace walahead
