// How many fetches to keep going, and when to keep none.
//
// To deliver a segment as often as the server finishes one takes (time of a fetch) / (time of a
// replay) fetches at once. Neither is known at first, so the number climbs for as long as the first
// fetch is merely waiting for its archive.
#pragma once

#include <cstdint>
#include <optional>

#include "base/types.h"
#include "fetch/fetcher.h"

namespace walahead::restore {

class Pace {
 public:
  // A standby is mostly started at the end of its archive, so it first has to get one segment.
  Pace(unsigned max_jobs, uint32_t segment_size, bool is_standby);

  // The server took this long from getting one segment to asking for the next.
  void Replayed(double seconds);

  // What came of the server's own runs, and of our fetches.
  void ServerFoundNone();
  void ServerFound(Lsn segment);
  void Delivered() { ++delivered_; }

  // At the end of an archive nothing is fetched ahead, so that it is asked no more often than by
  // the server alone.
  bool resting() const { return finds_needed_ > 0; }

  // Call it often.
  unsigned Jobs(Fetcher& fetcher, double now);

 private:
  void WatchOldest(Fetcher& fetcher, double now);

  const unsigned max_jobs_;
  // An assumption until the server has been timed.
  double replay_seconds_;

  // It grows by one with each success, so an archive that ends soon is not asked for much more.
  unsigned allowance_;
  uint64_t successes_seen_ = 0;
  double next_look_ = 0;
  uint64_t bytes_per_fetch_ = 1;
  uint64_t memory_bytes_;

  unsigned finds_needed_;
  unsigned finds_to_resume_ = 1;
  Lsn last_found_ = 0;
  uint64_t delivered_ = 0;
};

}  // namespace walahead::restore
