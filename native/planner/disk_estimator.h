// Learns a disk's two limits, requests a second and bytes a second, from the planner's own reads.
//
// A busy disk shows only the limit that binds, and a plan made for the rates seen so far would show
// the same again. So the planner is told, for one sample, that a limit is twice as high. If the
// disk then goes faster, or the other limit still binds, the probe goes on; if not, that limit has
// been found, and is left alone for a while.
#pragma once

#include <cstdint>
#include <optional>

namespace walahead {

struct DiskRates {
  double iops;
  double bytes_per_second;

  // How long the disk takes over this much work.
  double Seconds(double requests, double bytes) const {
    return requests / iops > bytes / bytes_per_second ? requests / iops : bytes / bytes_per_second;
  }
};

class DiskEstimator {
 public:
  // A limit that is given is taken as true.
  DiskEstimator(std::optional<double> iops, std::optional<double> bytes_per_second,
                uint64_t request_bytes);

  std::optional<double> iops() const { return iops_.value; }
  std::optional<double> bytes_per_second() const { return bandwidth_.value; }

  // What to plan for. Until both limits are known, only their ratio means anything.
  DiskRates PlanningRates() const;

  // Changes whenever PlanningRates does.
  uint32_t epoch() const { return epoch_; }

  // A request that was planned in `epoch` has completed, and more are waiting behind it.
  void Completed(uint32_t epoch, uint64_t bytes, double now);

  // The disk has run out of our work, so the sample in progress says nothing about its limits.
  void Idle() { sample_ = {}; }

 private:
  struct Limit {
    std::optional<double> value;
    bool given;
    // What the planner is told, as a multiple of the value. Above 1 during a probe.
    double boost = 1;
    // Samples until it is probed again.
    int rest = 0;

    bool Binds(double rate) const;
    void Observe(double rate, bool other_binds);
    // Starts a probe if one is due, and says whether one is on.
    bool Probe();
  };

  struct Sample {
    std::optional<double> first_completion;
    std::optional<double> began;
    uint64_t requests = 0;
    uint64_t bytes = 0;
  };

  void Learn(const DiskRates& seen);

  Limit iops_;
  Limit bandwidth_;
  const double request_bytes_;
  uint32_t epoch_ = 0;
  Sample sample_;
};

}  // namespace walahead
