#include "planner/device_queue.h"

#include <algorithm>

namespace walahead {

using State = Miss::State;

DeviceQueue::DeviceQueue(const Parts& parts)
    : parts_(parts),
      disk_(parts.options.iops, parts.options.bytes_per_second),
      depth_(parts.options.max_in_flight) {}

void DeviceQueue::Merge(uint64_t spare_blocks) {
  // What is not wanted any more lies in the gaps.
  size_t kept = 0;
  bool joinable = true;
  for (const WantedPage page : wanted_) {
    const bool wanted = parts_.horizon.Holds(page.turn, State::kWanted);
    if (wanted) wanted_[kept++] = {page.page, page.turn, page.joinable && joinable};
    joinable = wanted;
  }
  wanted_.resize(kept);

  const PlannerOptions& options = parts_.options;
  std::optional<DiskRates> rates = disk_.PlanningRates();
  if (rates && options.max_iops) rates->iops = std::min(rates->iops, *options.max_iops);
  if (rates && options.latency_seconds > 0)
    rates->iops = std::min(rates->iops, options.max_in_flight / *options.latency_seconds);
  const auto request_blocks = static_cast<uint32_t>(
      std::max<uint64_t>(options.request_bytes / parts_.storage.block_size(), 1));
  plan_ = MergeReads(wanted_, {rates, request_blocks, spare_blocks, parts_.storage.block_size()});
  planned_blocks_ = wanted_.size();
  planned_epoch_ = disk_.epoch();
}

uint64_t DeviceQueue::StartNext(bool keep_gaps) {
  const MergedRead read = plan_.back();
  plan_.pop_back();
  planned_blocks_ -= read.count;
  const auto pages = std::span(wanted_).subspan(read.first, read.count);
  const uint64_t first_turn = parts_.horizon.first_turn();
  if (std::ranges::max(pages, {}, &WantedPage::turn).turn < first_turn) return 0;
  if (parts_.options.rechecks_sizes &&
      parts_.storage.Size(read.extent.file).value_or(0) < read.extent.end()) {
    parts_.window.Withdrawn(read.count);
    return 0;
  }

  const uint32_t gaps = read.extent.count - read.count;
  const uint64_t bytes = read.extent.count * parts_.storage.block_size();
  parts_.window.Requested(pages, keep_gaps ? gaps : 0);
  ++reads_;
  if (parts_.options.dry_run) {
    if (keep_gaps) parts_.cache.Pretend(read.extent);
    return bytes;
  }
  in_flight_.push_back({.extent = read.extent,
                        .ticket = depth_.Started(bytes, parts_.storage.Now()),
                        .epoch = planned_epoch_,
                        .first_turn = std::max(read.turn, first_turn),
                        .releases_gaps = !keep_gaps,
                        .pages = {pages.begin(), pages.end()}});
  passing_blocks_ += keep_gaps ? 0 : gaps;
  parts_.storage.Prefetch(read.extent);
  return bytes;
}

void DeviceQueue::Collect(bool wait) {
  for (; !in_flight_.empty(); in_flight_.pop_front(), wait = false) {
    const InFlight& oldest = in_flight_.front();
    if (wait || !parts_.storage.Arrived(oldest.extent)) {
      // Not all storage can tell without waiting, and once redo is past a read, the wait is short.
      if (!wait && oldest.first_turn >= parts_.horizon.first_turn()) return;
      parts_.storage.Await(oldest.extent);
    }
    Retire(oldest);
  }
}

void DeviceQueue::Retire(const InFlight& read) {
  parts_.cache.Calibrate(read.extent, cache_seen_);
  BlockNumber gap = read.extent.first;
  for (const WantedPage& page : read.pages) {
    if (parts_.horizon.Holds(page.turn, State::kRequested))
      parts_.horizon[page.turn].state = State::kWarm;
    if (read.releases_gaps && gap < page.page.block) {
      parts_.storage.Release({read.extent.file, gap, page.page.block - gap});
      passing_blocks_ -= page.page.block - gap;
    }
    gap = page.page.block + 1;
  }

  const double now = parts_.storage.Now();
  const uint64_t bytes = read.extent.count * parts_.storage.block_size();
  const QueueDepth::Arrival arrival =
      depth_.Completed(read.ticket, bytes, now, !disk_.PlanningRates());
  if (plan_.empty()) {
    disk_.Idle();
  } else {
    disk_.Completed(read.epoch, bytes, now, arrival);
  }
}

}  // namespace walahead
