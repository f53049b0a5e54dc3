// How many fetches to keep going, when to keep none, and how long to wait for one.
//
// To deliver a segment as often as the server finishes one takes (time of a fetch) / (time of a
// replay) fetches at once. Fewer run if the host or the archive cannot bear that many, going by the
// fetches that have finished: one that is still running may not have taken its memory yet.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>

#include "fetch/outcome.h"

namespace walahead {

class Pace {
 public:
  // Nothing is fetched ahead until `finds_needed` segments in a row have been found.
  Pace(unsigned max_jobs, unsigned cores, uint32_t segment_size, unsigned finds_needed);

  // `company` is how many were running when it began, itself included.
  void Finished(const FetchOutcome& outcome, unsigned company);
  // A fetch has failed although the file was there, with that many running.
  void Refused(unsigned company);
  // The server took this long from getting one segment to asking for the next.
  void Replayed(double seconds);

  // At the end of an archive, or while the server stands still, nothing is fetched ahead. So the
  // archive is then asked no more often than by the server alone.
  void Rest();
  void Found(bool was_fetched_ahead);
  bool resting() const { return finds_needed_ > 0; }

  // Both are at least one: how many may run, and how many are of use. Their processes may take
  // `memory_bytes` together.
  unsigned Limit(uint64_t memory_bytes) const;
  unsigned Jobs(uint64_t memory_bytes) const;

  // Fetches that start together all want the processors together, and the one that is needed first
  // comes as late as the last. So they start only as fast as the processors can finish them.
  bool MayStart(double now) const { return now >= next_start_; }
  void Started(double now);

  // Whether a fetch takes so much processor time that a needless one holds up the server.
  bool is_costly() const;
  // The end may be near, so costly fetches begin one at a time.
  void StartSlowly() { starts_slowly_ = true; }

  // The median. Nothing until a fetch has succeeded.
  std::optional<double> typical_seconds() const;
  // After this much quiet, a second fetch of the same file is likely to end first.
  double late_seconds() const;
  // After this much, a fetch is taken to have hung.
  double hung_seconds() const;
  // Until one has succeeded it may only have been slow, so the next gets twice as long.
  void Hung() { unmeasured_hung_seconds_ *= 2; }

 private:
  struct Sample {
    double seconds;
    double cpu_seconds;
    double company;
  };

  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

  double Median(double Sample::* field) const;

  const unsigned max_jobs_;
  const unsigned cores_;
  // An assumption until the server has been timed.
  double replay_seconds_;

  // Of the latest that succeeded.
  std::deque<Sample> samples_;
  double best_typical_seconds_ = kUnlimited;
  uint64_t bytes_per_fetch_ = 1;
  // How many at once are not turned away. It grows by one with each round of successes.
  double tolerated_ = kUnlimited;
  // After a rest it grows by one with each success, so an archive that soon ends again is not asked
  // for much more.
  double allowance_ = kUnlimited;
  bool starts_slowly_ = false;
  double next_start_ = 0;
  double unmeasured_hung_seconds_;

  unsigned finds_needed_;
  unsigned finds_to_resume_ = 0;
  uint64_t fetched_ahead_ = 0;
};

}  // namespace walahead
