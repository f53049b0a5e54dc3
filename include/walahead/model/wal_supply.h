// When a modelled server gets each WAL segment from its archive.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace walahead {

struct WalSupply {
  // Calls of restore_command that bring no new segment, and that nothing can overlap with: history
  // files, the segment after the last, and the first and last segments again.
  static constexpr double kCallsBeforeRedo = 2;
  static constexpr double kCallsAfterRedo = 4;

  // What one restore_command takes; 0 where the WAL lies in pg_wal.
  double fetch_seconds = 0;
  // Set where segments are fetched ahead: how soon one follows another.
  std::optional<double> interval_seconds;
  // pg_wal lies on the data's disk, to which each fetched segment is then written and synced.
  bool shares_disk = false;

  // For a server that asks at `now` for the segment that has `index` others before it.
  double ReadyAt(uint64_t index, double now) const {
    if (index == 0) return now + (kCallsBeforeRedo + 1) * fetch_seconds;
    if (!interval_seconds) return now + fetch_seconds;
    return std::max(now, ReadyAt(0, 0) + static_cast<double>(index) * *interval_seconds);
  }

  // A server that has stopped at its target does not ask for the segment after the last.
  double SecondsAfterRedo(bool has_target = false) const {
    return (kCallsAfterRedo - (has_target ? 1 : 0)) * fetch_seconds;
  }

  // All the waiting of a server that fetches for itself.
  double SecondsFor(uint64_t segments) const {
    return (kCallsBeforeRedo + static_cast<double>(segments)) * fetch_seconds + SecondsAfterRedo();
  }
};

}  // namespace walahead
