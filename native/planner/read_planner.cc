#include "planner/read_planner.h"

#include <algorithm>
#include <ranges>
#include <thread>

namespace walahead {
namespace {

using State = Miss::State;

// Some 5 MB of names.
constexpr FileId kMaxRememberedFiles = 65536;

// That of PostgreSQL 18 as it comes.
constexpr uint32_t kUsualLookahead = 64;

constexpr double kLossCheckSeconds = 0.5;
// A small window is gone through many times a second.
constexpr double kOutgrownLossCheckSeconds = 0.03;
constexpr double kTripwireCheckSeconds = 0.001;

// Starting a read blocks while the device's queue is full, so Pump stops after this long.
constexpr double kIssueSeconds = 0.01;
// With max_iops, a pause earns no more credit than this.
constexpr double kBurstSeconds = 0.1;

// To choose what to keep, the horizon must reach several times as far as the cache holds.
constexpr uint64_t kForesight = 4;

}  // namespace

ReadPlanner::ReadPlanner(Storage& storage, const PlannerOptions& options)
    : storage_(storage),
      options_(options),
      lookahead_(kUsualLookahead),
      horizon_(options.shared_buffers),
      cache_(storage),
      window_(horizon_, cache_),
      memory_(options.max_cache_bytes, storage.block_size()),
      tripwires_(horizon_, cache_),
      steward_(storage, horizon_),
      writer_(storage, horizon_) {}

void ReadPlanner::SetReplayState(const ReplayState& replay) {
  replay_ = replay;
  memory_.SetServerPrefetches(replay.lookahead > 0);
  if (replay.lookahead > 0) lookahead_ = replay.lookahead;
}

void ReadPlanner::ForgetOldFiles() {
  if (storage_.files().size() < kMaxRememberedFiles || horizon_.size() > 0 || !idle()) return;
  storage_.files() = {};
  horizon_.ForgetPages();
  steward_.Clear();
}

double ReadPlanner::fullness() const {
  const auto misses = static_cast<double>(horizon_.size());
  if (!farsighted()) return window_.full() ? 1 : misses / Horizon::kMaxMisses;
  const uint64_t wanted = std::max(kForesight * memory_.room_blocks(), memory_.limits().turns);
  return misses / static_cast<double>(std::min<uint64_t>(wanted, Horizon::kMaxMisses));
}

bool ReadPlanner::idle() const {
  return !reading() && pending_blocks() == 0 && writer_.idle() && steward_.idle();
}

bool ReadPlanner::reading() const {
  return std::ranges::any_of(devices_ | std::views::values, &DeviceQueue::reading);
}

uint64_t ReadPlanner::pending_blocks() const {
  uint64_t blocks = window_.fresh();
  for (const auto& [device, queue] : devices_) blocks += queue.planned_blocks();
  return blocks;
}

uint64_t ReadPlanner::reads() const {
  uint64_t reads = 0;
  for (const auto& [device, queue] : devices_) reads += queue.reads();
  return reads;
}

const DiskEstimator* ReadPlanner::disk() const {
  const auto busiest =
      std::ranges::max_element(devices_, {}, [](const auto& each) { return each.second.reads(); });
  return busiest == devices_.end() ? nullptr : &busiest->second.disk();
}

std::optional<Lsn> ReadPlanner::first_pending() const {
  uint64_t turn = window_.end_turn();
  for (const auto& [device, queue] : devices_) {
    if (queue.next() != nullptr) turn = std::min(turn, queue.next()->turn);
  }
  turn = std::max(turn, horizon_.first_turn());
  return turn < horizon_.end_turn() ? std::optional(horizon_[turn].lsn) : std::nullopt;
}

// The server's own prefetcher lets redo fill the cache with dirty pages whatever we do. The kernel
// then writes and drops all that it can, and a steward would only add to the requests.
bool ReadPlanner::farsighted() const {
  return memory_.outgrown() && CanRelease() && replay_.lookahead == 0;
}

// A page is called far off only if we see that much work before its next use.
bool ReadPlanner::Stewarding() const {
  return farsighted() && (end_in_sight_ || horizon_.size() > memory_.room_blocks());
}

void ReadPlanner::PassFirstMiss() {
  const Miss miss = horizon_[horizon_.first_turn()];
  horizon_.PopFront();
  window_.Pass(miss);
  // We brought it in, and now it is in the server's buffers. With room for all that we have read,
  // it may as well stay.
  const bool is_scarce =
      memory_.outgrown() || read_bytes_ / storage_.block_size() > memory_.room_blocks() / 2;
  if (miss.state == State::kWarm && is_scarce && CanRelease()) {
    storage_.Release({miss.page.file, miss.page.block, 1});
    ++released_blocks_;
  }
  if (Stewarding()) {
    steward_.Passed(miss, memory_.held_blocks());
  } else if (end_in_sight_ && replay_.syncs_at_end && !memory_.outgrown()) {
    writer_.Pass(miss);
  }
}

void ReadPlanner::Advance(Lsn position) {
  position_ = std::max(position_, position);
  while (horizon_.size() > 0 && horizon_[horizon_.first_turn()].lsn < position_) PassFirstMiss();
  if (!Stewarding()) steward_.Clear();
  Widen();
}

void ReadPlanner::Pump() {
  for (auto& [device, queue] : devices_) queue.Collect(false);
  FollowTripwires();
  WatchLosses();
  Widen();
  if (window_.fresh() * 3 > pending_blocks()) Plan();
  for (auto& [device, queue] : devices_) {
    if (queue.outdated()) queue.Merge(SpareBlocks());
  }
  // Redo dirties pages faster than any disk takes them, and only waiting for reads holds it back.
  if (!steward_.behind()) Issue();
  steward_.Pump();
  if (!reading()) writer_.Pump();
}

void ReadPlanner::AwaitOldest() {
  auto busy = devices_ | std::views::values | std::views::filter(&DeviceQueue::reading);
  if (busy.empty() || steward_.behind()) return;
  // To wait for one device would leave the others idle.
  if (std::ranges::distance(busy) > 1) return std::this_thread::sleep_for(kPacingPause / 4.0);
  busy.front().Collect(true);
}

void ReadPlanner::FollowTripwires() {
  const double now = storage_.Now();
  if (tripwires_.empty() || now < next_tripwire_check_) return;
  next_tripwire_check_ = now + kTripwireCheckSeconds;
  const std::optional<uint64_t> reached = tripwires_.Check();
  if (!reached) return;
  // It may have been the server's prefetcher that got there.
  uint64_t turn = *reached;
  const uint32_t use = horizon_[turn].use;
  while (turn > horizon_.first_turn() && use - horizon_[turn].use < replay_.lookahead) --turn;
  Advance(horizon_[turn].lsn);
}

void ReadPlanner::WatchLosses() {
  const double now = storage_.Now();
  if (now < next_loss_check_ || options_.dry_run) return;
  // Redo has most likely ended, unseen, and the last checkpoint needs the disk.
  if (memory_.outgrown() && end_in_sight_ && !window_.full() && !watching()) return;
  next_loss_check_ = now + (memory_.outgrown() ? kOutgrownLossCheckSeconds : kLossCheckSeconds);
  const uint64_t fresh = window_.fresh();
  const uint64_t budget = memory_.bytes();
  memory_.Observe(window_, window_.FindLosses(), now);
  if (memory_.bytes() < budget) window_.Narrow(memory_.limits());
  if (window_.fresh() > fresh || memory_.bytes() < budget) Plan();
}

void ReadPlanner::Plan() {
  const std::vector<WantedPage> wanted = window_.Wanted();
  if (replay_.vague_position && (window_.full() || Stewarding()) && cache_.known())
    tripwires_.Lay(wanted, window_.end_turn());

  for (auto& [device, queue] : devices_) queue.wanted().clear();
  DeviceQueue* queue = nullptr;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (i == 0 || wanted[i].page.file != wanted[i - 1].page.file) {
      const DeviceQueue::Parts parts{storage_, options_, horizon_, cache_, window_};
      queue = &devices_.try_emplace(storage_.Device(wanted[i].page.file), parts).first->second;
    }
    queue->wanted().push_back(wanted[i]);
  }
  for (auto& [device, each] : devices_) each.Merge(SpareBlocks());
}

// Gaps that cannot be released must fit the budget.
uint64_t ReadPlanner::SpareBlocks() const {
  if (CanRelease()) return std::numeric_limits<int64_t>::max();
  const uint64_t blocks = memory_.bytes() / storage_.block_size();
  return (blocks - std::min(window_.blocks(), blocks)) / devices_.size();
}

DeviceQueue* ReadPlanner::NextToIssue() {
  DeviceQueue* soonest = nullptr;
  for (auto& [device, queue] : devices_) {
    if (queue.next() == nullptr || !queue.HasRoom() ||
        queue.passing_blocks() > memory_.passing_blocks() / devices_.size()) {
      continue;
    }
    if (soonest == nullptr || queue.next()->turn < soonest->next()->turn) soonest = &queue;
  }
  return soonest;
}

void ReadPlanner::Issue() {
  const double began = storage_.Now();
  for (double now = began; now >= next_issue_time_ && now - began < kIssueSeconds;
       now = storage_.Now()) {
    DeviceQueue* queue = NextToIssue();
    if (queue == nullptr) return;
    // WAL that we have not seen may need the gaps, so they stay while there is plenty of room.
    const bool keep_gaps =
        !CanRelease() || (!window_.full() && window_.blocks() < memory_.limits().blocks / 2);
    const uint64_t bytes = queue->StartNext(keep_gaps);
    read_bytes_ += bytes;
    if (options_.max_iops && bytes > 0 && !options_.dry_run)
      next_issue_time_ = std::max(next_issue_time_, now - kBurstSeconds) + 1 / *options_.max_iops;
  }
}

}  // namespace walahead
