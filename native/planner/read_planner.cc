#include "planner/read_planner.h"

#include <algorithm>

namespace walahead {
namespace {

// Bounds the planner's own memory, at some 60 bytes a need: 4 GB of pages.
constexpr uint64_t kMaxNeeds = uint64_t{1} << 19;
// A page in use stays in shared buffers however small our budget is; this is their default size.
constexpr uint64_t kMinRememberedPages = 16384;
// Some 5 MB of names.
constexpr FileId kMaxRememberedFiles = 65536;

// Enough requests in flight to hide a network disk's latency, but no more than it gets through in
// a tenth of a second, since the server's own reads queue behind them.
constexpr size_t kMinInFlight = 8;
constexpr size_t kInFlightOnUnknownDisk = 32;
constexpr size_t kMaxInFlight = 64;
constexpr double kMaxQueueSeconds = 0.1;

constexpr double kEvictionCheckSeconds = 0.5;
// Losing fewer pages than this share is chance, not memory pressure.
constexpr double kPressureShare = 0.02;
// The budget halves under pressure, and takes about a minute without any to double again.
constexpr double kRegrowth = 1.006;
constexpr uint64_t kMinShrunkBytes = uint64_t{4} << 20;

}  // namespace

ReadPlanner::ReadPlanner(Storage& storage, const PlannerOptions& options)
    : storage_(storage),
      options_(options),
      horizon_(storage),
      disk_(options.iops, options.bytes_per_second, options.request_bytes) {
  SetBudget(options.max_cache_bytes);
}

void ReadPlanner::SetBudget(uint64_t bytes) {
  budget_bytes_ = std::min(bytes, options_.max_cache_bytes);
  remembered_pages_ = std::clamp(budget_bytes_ / kBlockSize, kMinRememberedPages, kMaxNeeds);
}

void ReadPlanner::SetMaxCache(uint64_t bytes) {
  const bool shrunk = budget_bytes_ < options_.max_cache_bytes;
  options_.max_cache_bytes = bytes;
  SetBudget(shrunk ? budget_bytes_ : bytes);
}

void ReadPlanner::ForgetOldFiles() {
  if (storage_.files().size() < kMaxRememberedFiles || horizon_.size() > 0 || !idle()) return;
  storage_.files() = {};
  horizon_.ForgetPages();
}

// A third of the budget is kept for bridging gaps, and bridging may also take what needs leave.
uint64_t ReadPlanner::Admitted() const {
  const uint64_t blocks = budget_bytes_ / kBlockSize;
  const uint64_t for_gaps = std::clamp(horizon_.bridged_blocks(), blocks / 3, blocks);
  return std::clamp<uint64_t>(blocks - for_gaps, 1, kMaxNeeds);
}

uint64_t ReadPlanner::AdmittedEnd() const {
  return std::min(horizon_.end_turn(), horizon_.first_turn() + Admitted());
}

uint64_t ReadPlanner::Unplanned() const {
  const uint64_t planned = std::max(planned_end_, horizon_.first_turn());
  return std::max(AdmittedEnd(), planned) - planned;
}

std::optional<Lsn> ReadPlanner::first_pending() const {
  const uint64_t turn =
      std::max(plan_.empty() ? planned_end_ : plan_.back().turn, horizon_.first_turn());
  return turn < horizon_.end_turn() ? std::optional(horizon_[turn].lsn) : std::nullopt;
}

void ReadPlanner::Pump() {
  const double now = storage_.Now();
  Reap(now);
  WatchEvictions(now);
  if (Unplanned() > planned_blocks_ / 2) {
    Plan();
  } else if (planned_epoch_ != disk_.epoch()) {
    Merge();
  }
  Issue(now);
}

void ReadPlanner::AwaitOldest() {
  if (in_flight_.empty()) return;
  storage_.Await(in_flight_.front().extent);
  RetireOldest(storage_.Now());
}

void ReadPlanner::Reap(double now) {
  while (!in_flight_.empty()) {
    // Not all storage can tell without waiting, and once redo is past a read, the wait is short.
    const InFlight& oldest = in_flight_.front();
    if (!storage_.Arrived(oldest.extent)) {
      if (oldest.first_turn >= horizon_.first_turn()) return;
      storage_.Await(oldest.extent);
    }
    RetireOldest(now);
  }
}

void ReadPlanner::RetireOldest(double now) {
  const InFlight& read = in_flight_.front();
  const uint64_t bytes = read.extent.count * kBlockSize;
  for (const WantedPage& page : read.pages) {
    if (horizon_.Holds(page.turn, Horizon::State::kRequested))
      horizon_[page.turn].state = Horizon::State::kWarm;
  }
  if (plan_.empty()) {
    disk_.Idle();
  } else {
    disk_.Completed(read.epoch, bytes, now);
  }
  in_flight_bytes_ -= bytes;
  in_flight_.pop_front();
}

void ReadPlanner::WatchEvictions(double now) {
  if (now < next_eviction_check_ || options_.dry_run) return;
  next_eviction_check_ = now + kEvictionCheckSeconds;
  const double lost = horizon_.FindEvictions();
  if (lost > kPressureShare) {
    const uint64_t used =
        (std::min(horizon_.size(), Admitted()) + horizon_.bridged_blocks()) * kBlockSize;
    SetBudget(std::max(std::min(used, budget_bytes_) / 2, kMinShrunkBytes));
  } else {
    SetBudget(static_cast<uint64_t>(static_cast<double>(budget_bytes_) * kRegrowth));
  }
  if (lost > 0) Plan();
}

void ReadPlanner::Plan() {
  planned_end_ = AdmittedEnd();
  wanted_ = horizon_.Wanted(planned_end_);
  Merge();
}

void ReadPlanner::Merge() {
  // What has been read since the last merge now lies in the gaps.
  size_t kept = 0;
  bool joinable = true;
  for (const WantedPage page : wanted_) {
    const bool wanted = horizon_.Holds(page.turn, Horizon::State::kWanted);
    if (wanted) wanted_[kept++] = {page.page, page.turn, page.joinable && joinable};
    joinable = wanted;
  }
  wanted_.resize(kept);

  DiskRates rates = disk_.PlanningRates();
  if (options_.max_iops) rates.iops = std::min(rates.iops, *options_.max_iops);
  if (options_.latency_seconds > 0)
    rates.iops = std::min(rates.iops, kMaxInFlight / *options_.latency_seconds);
  const uint64_t blocks = budget_bytes_ / kBlockSize;
  const uint64_t used = AdmittedEnd() - horizon_.first_turn() + horizon_.bridged_blocks();
  const auto request_blocks =
      static_cast<uint32_t>(std::max<uint64_t>(options_.request_bytes / kBlockSize, 1));
  plan_ = MergeReads(wanted_, {rates, request_blocks, blocks - std::min(used, blocks)});
  planned_blocks_ = wanted_.size();
  planned_epoch_ = disk_.epoch();
}

bool ReadPlanner::HasRoomInFlight() const {
  const size_t count = in_flight_.size();
  if (!disk_.iops() || !disk_.bytes_per_second()) return count < kInFlightOnUnknownDisk;
  const double queued = DiskRates{*disk_.iops(), *disk_.bytes_per_second()}.Seconds(
      static_cast<double>(count), static_cast<double>(in_flight_bytes_));
  return count < kMinInFlight || (count < kMaxInFlight && queued < kMaxQueueSeconds);
}

void ReadPlanner::Issue(double now) {
  for (; !plan_.empty() && HasRoomInFlight() && now >= next_issue_time_; plan_.pop_back()) {
    const MergedRead& read = plan_.back();
    const auto pages = std::span(wanted_).subspan(read.first, read.count);
    planned_blocks_ -= read.count;
    // Replay may have overtaken the plan.
    if (std::ranges::max(pages, {}, &WantedPage::turn).turn < horizon_.first_turn()) continue;

    const uint64_t bytes = read.extent.count * kBlockSize;
    horizon_.Requested(pages, read.extent.count);
    ++reads_;
    read_bytes_ += bytes;
    if (options_.dry_run) continue;
    storage_.Prefetch(read.extent);
    in_flight_.push_back({read.extent,
                          planned_epoch_,
                          std::max(read.turn, horizon_.first_turn()),
                          {pages.begin(), pages.end()}});
    in_flight_bytes_ += bytes;
    if (options_.max_iops) {
      next_issue_time_ =
          std::max(next_issue_time_, now - kMaxQueueSeconds) + 1 / *options_.max_iops;
    }
  }
}

}  // namespace walahead
