// What the kernel says about the device under a path, and about this process's reads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "walahead/base/file.h"

namespace walahead {

class BlockDevice {
 public:
  struct Totals {
    // Completed plus merged: the requests as they were before the block layer joined them.
    uint64_t reads = 0;
    uint64_t read_bytes = 0;
    // Completed. Write-back leaves most of the joining of neighbours to the block layer.
    uint64_t writes = 0;
    uint64_t write_bytes = 0;
  };

  // A file system with no one device (tmpfs, NFS, ZFS, overlay) gets Linux's default sizes.
  explicit BlockDevice(const File& file);
  explicit BlockDevice(const std::string& path) : BlockDevice(File::Open(path, O_PATH)) {}

  // "major:minor"; for a partition, that of its disk. Empty if there is no such device.
  std::string disk_number() const;

  uint64_t readahead_bytes() const { return readahead_bytes_; }
  // The largest read worth making: the device's request size, but no more than the 256 KiB that
  // cloud volumes count as one I/O. The block layer joins adjacent reads beyond that by itself.
  uint64_t merge_bytes() const;
  // The most that one posix_fadvise call reads.
  uint64_t advice_bytes() const;

  // Since boot. Nothing if there is no such device.
  std::optional<Totals> totals() const;
  // The same, once the queued reads are done.
  std::optional<Totals> SettledTotals() const;

 private:
  std::string sysfs_path_;
  uint64_t readahead_bytes_;
  uint64_t request_bytes_;
};

// Whether the running kernel caches that path's files in large folios. With no path it answers for
// ext4. `kernel` is a release to take in place of the running one.
bool HasLargeFolios(const std::string& path, std::string kernel = "");

// What this process has had fetched from storage so far; nothing if the kernel keeps no count.
std::optional<uint64_t> ProcessReadBytes();

}  // namespace walahead
