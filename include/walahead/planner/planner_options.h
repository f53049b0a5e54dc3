#pragma once

#include <cstdint>
#include <optional>

namespace walahead {

struct PlannerOptions {
  // The most that may be warmed and not yet replayed, bridged gaps included.
  uint64_t max_cache_bytes = uint64_t{1} << 30;
  uint64_t request_bytes = uint64_t{256} << 10;
  // Of each device. What is not given is learned.
  std::optional<double> iops;
  std::optional<double> bytes_per_second;
  std::optional<double> latency_seconds;
  // Paces the requests, to leave the rest of the disk to others.
  std::optional<double> max_iops;
  // Plans and counts, but reads nothing.
  bool dry_run = false;
  // On each device.
  uint32_t max_in_flight = 512;
  // The server's, in blocks. With 0, every use of a page goes to the kernel.
  uint32_t shared_buffers = 16384;
  // Asks for the file's size before each read, so that none is counted of blocks that have gone.
  bool rechecks_sizes = false;
};

// What can change about the server while it runs.
struct ReplayState {
  // How many block references its own prefetcher looks ahead; 0 if that is off.
  uint32_t lookahead = 0;
  // It tells which segment it replays, but not where in it.
  bool vague_position = false;
  // It will open only once all that it has changed is on disk.
  bool syncs_at_end = false;
  // Replay is paused or delayed, so what its queries have cached is worth more than what we read.
  bool stands_still = false;
  // Its archive has no more WAL than pg_wal and the spool have.
  bool archive_has_ended = false;
};

}  // namespace walahead
