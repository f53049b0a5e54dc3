#include "planner/helm.h"

#include <chrono>

namespace walahead {

ReadAheadStatus::ReadAheadStatus(const ClusterReadAhead& read_ahead, bool is_idle) : idle(is_idle) {
  const ReadPlanner& planner = read_ahead.planner();
  const Scout& scout = read_ahead.scout();
  scanned = scout.scanned();
  warmed = planner.first_pending().value_or(scanned);
  if (scout.end() != nullptr) waiting_for = scout.end()->detail;
  full = scout.full() || planner.window().full() || read_ahead.holds_back();
  max_cache_bytes = read_ahead.max_cache_bytes();
  budget_bytes = planner.memory().bytes();
  outgrown = planner.memory().outgrown();
  pending_blocks = planner.pending_blocks();
  counters = planner.counters();
  evicted_blocks = planner.window().evicted_blocks();
  lured_blocks = planner.window().lured_blocks();
  released_blocks = planner.released_blocks();
  written_blocks = planner.written_blocks();
  reads = planner.reads();
  read_bytes = planner.read_bytes();
  residency_known = planner.residency_known();
  if (const DiskEstimator* disk = planner.disk()) {
    iops = disk->iops();
    bytes_per_second = disk->bytes_per_second();
  }
  if (read_ahead.archive() != nullptr) fetching = read_ahead.archive()->account();
}

void Helm::Run(ClusterReadAhead& read_ahead) {
  // With nothing else to wake it, the thread still notices a cancelled task this soon.
  constexpr double kLongestSleepSeconds = 1;
  std::unique_lock lock(mutex_);
  while (ending_ != Ending::kNow) {
    const Course course = course_;
    news_ = false;
    lock.unlock();
    ReadAheadStatus status(read_ahead, read_ahead.Step(course.position, course.habits));
    lock.lock();
    status_ = std::move(status);
    if (!status_->idle) continue;
    if (ending_ == Ending::kWhenIdle) return;
    const std::chrono::duration<double> sleep(
        read_ahead.patience_seconds().value_or(kLongestSleepSeconds));
    changed_.wait_for(lock, sleep, [this] { return news_; });
  }
}

void Helm::Steer(const Course& course) {
  const std::lock_guard lock(mutex_);
  course_ = course;
  news_ = true;
  changed_.notify_one();
}

void Helm::SetEnding(Ending ending) {
  const std::lock_guard lock(mutex_);
  ending_ = ending;
  news_ = true;
  changed_.notify_one();
}

void Helm::Stop() { SetEnding(Ending::kNow); }
void Helm::StopWhenIdle() { SetEnding(Ending::kWhenIdle); }

std::optional<ReadAheadStatus> Helm::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace walahead
