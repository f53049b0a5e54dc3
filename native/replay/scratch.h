// Stand-ins for a cluster's relation files, in a folder that goes when this object does.
//
// The files have their true sizes but are sparse. Reading a hole costs no I/O, so whatever replay,
// the kernel's readahead or a merged read could reach is really written, and nothing else is.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/block_device.h"
#include "walahead/base/file.h"
#include "walahead/replay/replay.h"
#include "walahead/storage/file_storage.h"

namespace walahead {

class Scratch {
 public:
  // Checks the place and the space, and writes nothing yet. `survey` must outlive this.
  Scratch(const ScratchOptions& options, const Survey& survey, FileSizes sizes, Task& task);

  const BlockDevice& device() const { return device_; }
  // About the most that it takes on disk.
  uint64_t bytes() const { return bytes_; }
  FileStorage::PathOf paths() const;
  // The files were in memory after a Reset, by request or because they cannot be evicted.
  bool warm() const { return options_.warm_cache || unevictable_; }

  // Puts every file back as it was before recovery.
  void Reset();

  // A hash of the files' sizes and of every page that the WAL touches.
  uint64_t Digest();

 private:
  void CheckSpace() const;
  void Fill(FileStorage& storage);
  void Settle(FileStorage& storage);

  const ScratchOptions options_;
  const Survey& survey_;
  const FileSizes sizes_;
  Task& task_;
  const BlockDevice device_;
  // None crosses a 1 GB file.
  std::vector<Extent> written_;
  uint64_t written_blocks_ = 0;
  uint64_t bytes_ = 0;
  bool unevictable_ = false;
  const TemporaryFolder folder_;
};

}  // namespace walahead
