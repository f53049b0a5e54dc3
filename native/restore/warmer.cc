#include "restore/warmer.h"

#include "base/clock.h"
#include "base/free_memory.h"
#include "planner/cluster_read_ahead.h"

namespace walahead::restore {
namespace {

constexpr double kStepSeconds = 0.05;
// Free memory changes, as when the server first touches its shared buffers.
constexpr double kMemoryIntervalSeconds = 10;

}  // namespace

Warmer::~Warmer() {
  task_.Cancel();
  SetAim(std::nullopt);
  thread_.join();
}

void Warmer::SetAim(std::optional<Aim> aim) {
  const std::lock_guard lock(mutex_);
  aim_ = aim;
  news_ = true;
  changed_.notify_one();
}

std::optional<Warmer::Aim> Warmer::aim() const {
  const std::lock_guard lock(mutex_);
  return aim_;
}

Warmer::Account Warmer::account() const {
  const std::lock_guard lock(mutex_);
  return account_;
}

void Warmer::AwaitNews() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return news_ || task_.cancelled(); });
  news_ = false;
}

void Warmer::Run() {
  while (!task_.cancelled()) {
    try {
      if (const auto first = aim()) {
        Follow(*first);
        continue;
      }
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      if (!task_.cancelled()) account_.failure = error.what();
    }
    AwaitNews();
  }
}

// A planner only goes forward, and along one timeline. This returns when that no longer suits.
void Warmer::Follow(Aim first) {
  ClusterReadAhead read_ahead(
      {.wal = {.paths = {pgdata_}, .timeline = first.timeline, .pgdata = pgdata_}}, task_);
  const uint64_t earlier_blocks = account().blocks;
  uint64_t max_cache = 0;
  double memory_due = 0;
  Lsn position = first.position;
  for (auto now = aim(); now && now->timeline == first.timeline && now->position >= position;
       now = aim()) {
    position = now->position;
    if (MonotonicSeconds() >= memory_due) {
      max_cache = DefaultMaxCache();
      memory_due = MonotonicSeconds() + kMemoryIntervalSeconds;
    }
    const bool idle = read_ahead.Step(position, max_cache, kStepSeconds);
    const uint64_t blocks =
        earlier_blocks + read_ahead.planner().horizon().counters()[Outcome::kPrefetch];
    if (const std::lock_guard lock(mutex_); std::exchange(account_.blocks, blocks) != blocks)
      account_.last_read = MonotonicSeconds();
    if (idle) AwaitNews();
  }
}

}  // namespace walahead::restore
