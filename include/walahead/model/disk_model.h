// What the model takes a disk and its kernel to be.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace walahead {

struct DeviceFigures {
  double iops = 3000;
  double bytes_per_second = 125 << 20;
  double latency_seconds = 0.001;
  // The block layer makes a process wait once this many requests are outstanding. A cgroup's cap
  // sits above that layer, and queues any number.
  std::optional<uint32_t> queue_depth;
  // A volume made from a snapshot fetches each chunk when it is first touched, which takes this.
  double first_touch_seconds = 0;

  // What DiskQueue comes to for many requests, `in_flight` at a time, each to a chunk of its own.
  double SecondsFor(double requests, double bytes, double in_flight) const {
    return std::max({requests / iops, bytes / bytes_per_second,
                     requests * (latency_seconds + first_touch_seconds) / in_flight});
  }
};

// Processor seconds in the kernel.
struct SystemCosts {
  // Copying a page into or out of the cache, with its checksum.
  double page = 0;
  // Allocating pages for a request, and submitting it.
  double request = 0;
  // A call of posix_fadvise.
  double advice = 0;
};

struct DiskModel {
  DeviceFigures device;
  uint64_t request_bytes = uint64_t{256} << 10;
  uint64_t readahead_bytes = uint64_t{128} << 10;
  bool large_folios = false;
  uint64_t cache_bytes = uint64_t{4} << 30;
  // Everything is cached from the start and stays so.
  bool warm = false;
  SystemCosts costs;
  // Another process makes the prefetches, so they hold up the reader only by keeping the disk busy.
  bool outside_prefetcher = false;

  uint32_t cache_blocks() const;
  uint32_t request_blocks() const;
};

}  // namespace walahead
