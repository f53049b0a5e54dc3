// A read planner over a made-up disk and page cache, with a clock of its own.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "planner/read_planner.h"

namespace walahead {

inline constexpr RelationFork kTable{{1663, 5, 16384}};
inline constexpr double kMiB = 1 << 20;

// Each relation is on a device of its own, which limits requests and bytes apart, as a cloud volume
// or a cgroup does, each with a little credit. Only the first relation's pages are ever cached.
class QueueDisk final : public Storage {
 public:
  struct Queue {
    DiskRates rates;
    double latency = 0;
    // Reads complete only at multiples of this, as under a cgroup's limiter.
    double slice = 0;
    // The first read in each 64 blocks takes this much longer, as on a volume from a snapshot.
    double first_touch = 0;
    // With so many reads under way, starting another blocks.
    size_t slots = std::numeric_limits<size_t>::max();
    std::multiset<double> ends = {};
    double requests_paid = 0;
    double bytes_paid = 0;
    double busy_until = 0;
  };

  explicit QueueDisk(DiskRates rates) : queues{{rates}} {}

  std::optional<BlockNumber> Size(FileId) override { return 4 * kBlocksPerFile; }
  uint64_t Device(FileId file) override { return file; }
  void Prefetch(Extent extent) override {
    constexpr double kCreditSeconds = 0.05;
    Queue& queue = queues[extent.file];
    if (queue.ends.size() >= queue.slots)
      now = std::max(now, queue.ends.extract(queue.ends.begin()).value());
    const double earliest = std::max(queue.busy_until, now) - kCreditSeconds;
    queue.requests_paid = std::max(queue.requests_paid, earliest) + 1 / queue.rates.iops;
    queue.bytes_paid = std::max(queue.bytes_paid, earliest) +
                       queue.rates.Seconds(0, static_cast<double>(extent.count * kBlockSize));
    queue.busy_until = std::max({now, queue.requests_paid, queue.bytes_paid});
    longest_queue = std::max(longest_queue, queue.busy_until - now);
    const double loaded =
        loaded_.try_emplace({extent.file, extent.first / 64}, now + queue.first_touch)
            .first->second;
    const double arrival = std::max(queue.busy_until, loaded) + queue.latency;
    queue.ends.insert(arrival);
    arrival_[{extent.file, extent.first}] =
        queue.slice > 0 ? std::ceil(arrival / queue.slice) * queue.slice : arrival;
    for (BlockNumber block = extent.first; block < extent.end() && extent.file == 0; ++block)
      cached.insert(block);
    most_cached = std::max(most_cached, cached.size());
    reads.push_back(extent);
  }
  bool Arrived(Extent extent) override { return arrival_[{extent.file, extent.first}] <= now; }
  void Await(Extent extent) override { now = std::max(now, arrival_[{extent.file, extent.first}]); }
  bool Resident(Extent extent, std::span<uint8_t> flags) override {
    for (uint32_t i = 0; i < extent.count; ++i)
      flags[i] = !blind && extent.file == 0 && cached.contains(extent.first + i);
    return tells;
  }
  bool CanRelease() const override { return true; }
  void Release(Extent extent) override {
    for (BlockNumber block = extent.first; block < extent.end(); ++block) {
      if (!dirty.contains(block)) cached.erase(block);
    }
  }
  void StartWriting(Extent extent) override {
    uint32_t blocks = 0;
    for (BlockNumber block = extent.first; block < extent.end(); ++block)
      blocks += dirty.erase(block);
    if (blocks > 0) writes.push_back(extent);
  }
  double Now() override { return now; }

  // The planner must never change a file, nor read one into its own memory.
  void Resize(FileId, BlockNumber, BlockNumber) override { ADD_FAILURE(); }
  void Remove(FileId) override { ADD_FAILURE(); }
  void Read(PageId, std::byte*) override { ADD_FAILURE(); }
  void Write(PageId, const std::byte*) override { ADD_FAILURE(); }

  std::vector<Queue> queues;
  double now = 0;
  double longest_queue = 0;
  bool tells = true;
  // As on ZFS.
  bool blind = false;
  std::set<BlockNumber> cached;
  std::set<BlockNumber> dirty;
  size_t most_cached = 0;
  std::vector<Extent> reads;
  std::vector<Extent> writes;

 private:
  std::map<PageId, double> arrival_;
  std::map<PageId, double> loaded_;
};

struct Rig {
  Rig(DiskRates rates, const PlannerOptions& options) : disk(rates), planner(disk, options) {}
  explicit Rig(DiskRates rates)
      : Rig(rates, {.iops = rates.iops, .bytes_per_second = rates.bytes_per_second}) {}

  // The n-th use is at position n, from 1.
  void Note(const std::vector<BlockNumber>& blocks, EffectKind kind = EffectKind::kRead) {
    for (const BlockNumber block : blocks) planner.Note(kTable, block, kind, ++lsn);
  }

  // Returns the disk's time once all has been read.
  double Warm(const std::vector<BlockNumber>& blocks = {}) {
    Note(blocks);
    for (planner.Pump(); !planner.idle(); planner.Pump()) {
      if (!planner.reading()) disk.now += 0.005;
      planner.AwaitOldest();
    }
    return disk.now;
  }

  QueueDisk disk;
  ReadPlanner planner;
  Lsn lsn = 0;
};

inline std::vector<BlockNumber> RandomBlocks(size_t count, BlockNumber among) {
  std::vector<BlockNumber> blocks(among);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), std::mt19937(count));
  blocks.resize(count);
  return blocks;
}

}  // namespace walahead
