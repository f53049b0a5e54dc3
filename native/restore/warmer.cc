#include "restore/warmer.h"

#include "base/clock.h"
#include "planner/cluster_read_ahead.h"

namespace walahead::restore {

Warmer::~Warmer() {
  task_.Cancel();
  WalArrived();
  thread_.join();
}

void Warmer::SetAim(std::optional<Aim> aim) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(aim_, aim) == aim) return;
  news_ = true;
  changed_.notify_one();
}

void Warmer::WalArrived() {
  const std::lock_guard lock(mutex_);
  news_ = true;
  changed_.notify_one();
}

std::optional<std::string> Warmer::TakeFirstFailure() {
  const std::lock_guard lock(mutex_);
  return std::exchange(failure_, std::nullopt);
}

std::optional<Warmer::Aim> Warmer::aim() const {
  const std::lock_guard lock(mutex_);
  return aim_;
}

Warmer::Account Warmer::account() const {
  const std::lock_guard lock(mutex_);
  return account_;
}

void Warmer::AwaitNews(std::optional<double> seconds) {
  std::unique_lock lock(mutex_);
  const auto has_news = [this] { return news_ || task_.cancelled(); };
  if (seconds) {
    changed_.wait_for(lock, std::chrono::duration<double>(*seconds), has_news);
  } else {
    changed_.wait(lock, has_news);
  }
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
      if (!task_.cancelled() && !std::exchange(has_failed_, true)) failure_ = error.what();
    }
    AwaitNews();
  }
}

// A planner only goes forward, and along one timeline. This returns when that no longer suits.
void Warmer::Follow(Aim first) {
  ClusterReadAhead read_ahead(
      {.wal = {.paths = {pgdata_}, .timeline = first.timeline, .pgdata = pgdata_}}, task_);
  const uint64_t earlier_blocks = account().blocks;
  Lsn position = first.position;
  for (auto now = aim(); now && now->timeline == first.timeline && now->position >= position;
       now = aim()) {
    position = now->position;
    const bool idle = read_ahead.Step(position, {.vague_position = true});
    const uint64_t blocks = earlier_blocks + read_ahead.planner().counters()[Outcome::kPrefetch];
    if (const std::lock_guard lock(mutex_); std::exchange(account_.blocks, blocks) != blocks)
      account_.last_read = MonotonicSeconds();
    if (idle) AwaitNews(read_ahead.patience_seconds());
  }
}

}  // namespace walahead::restore
