// Learns a disk's two limits, requests a second and bytes a second, from the planner's own reads.
//
// A busy disk shows only the limit that binds, and a plan made for the rates seen so far would show
// the same again. So the first plan reads no gaps, which shows the limit on requests. After that
// the planner is told, for one sample, that a limit is higher than it has been seen to be. If the
// other limit still binds, the probe goes further; if not, this one has been found, and is left
// alone for ever longer. A probe is short, and may have run on burst credit, so the sample after it
// has the last word.
#pragma once

#include <cstdint>
#include <optional>

#include "planner/queue_depth.h"

namespace walahead {

struct DiskRates {
  double iops;
  double bytes_per_second;

  // How long the disk takes over this much work.
  double Seconds(double requests, double bytes) const {
    return requests / iops > bytes / bytes_per_second ? requests / iops : bytes / bytes_per_second;
  }

  friend bool operator==(const DiskRates&, const DiskRates&) = default;
};

class DiskEstimator {
 public:
  // A limit that is given is taken as true.
  DiskEstimator(std::optional<double> iops, std::optional<double> bytes_per_second);

  std::optional<double> iops() const { return iops_.value; }
  std::optional<double> bytes_per_second() const { return bandwidth_.value; }

  // What to plan for; nothing before the first sample.
  std::optional<DiskRates> PlanningRates() const;

  // Changes whenever PlanningRates does.
  uint32_t epoch() const { return epoch_; }

  // A request that was planned in `epoch` has completed, and more are waiting behind it.
  void Completed(uint32_t epoch, uint64_t bytes, double now, QueueDepth::Arrival arrival);

  // The disk has run out of our work, so the sample in progress says nothing about its limits.
  void Idle() { sample_ = {}; }

 private:
  struct Limit {
    std::optional<double> value;
    bool given;
    int shortest_rest;
    // What the planner is told, as a multiple of the value. Above 1 during a probe.
    double boost = 1;
    // Samples until it is probed again.
    int rest = 0;
    int next_rest = shortest_rest;
    // The last sample ended a probe, and raised the value.
    bool just_probed = false;

    // `load` is the rate that was seen, over the value.
    void JudgeProbe(double load, bool other_binds);
    // Starts a probe if one is due, and says whether one is on.
    bool Probe();
  };

  struct Sample {
    std::optional<double> first_completion;
    std::optional<double> began;
    uint64_t requests = 0;
    uint64_t bytes = 0;
    uint64_t starved = 0;
  };

  bool known() const { return iops_.value && bandwidth_.value; }
  void LearnFirst(const DiskRates& seen);
  void Learn(const DiskRates& seen, double certainty);

  Limit iops_;
  Limit bandwidth_;
  uint32_t epoch_ = 0;
  Sample sample_;
};

}  // namespace walahead
