#include "planner/file_prefetcher.h"

#include <stdexcept>

#include "base/error.h"

namespace walahead {

// Each file is a relation to the planner, named by its number.
FilePrefetcher::FilePrefetcher(const PlannerOptions& options)
    : storage_([this](const RelationFork& fork) { return PathOf(fork.relation.number); },
               {.random_access = true, .split_files = false}),
      planner_(storage_, options),
      thread_([this] { Run(); }) {}

FilePrefetcher::~FilePrefetcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  news_.notify_one();
  thread_.join();
}

std::unique_lock<std::mutex> FilePrefetcher::LockHealthy() {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return lock;
}

std::string FilePrefetcher::PathOf(uint32_t file) {
  const std::lock_guard lock(mutex_);
  return paths_[file];
}

uint32_t FilePrefetcher::AddFile(std::string path) {
  const auto lock = LockHealthy();
  paths_.push_back(std::move(path));
  return static_cast<uint32_t>(paths_.size() - 1);
}

void FilePrefetcher::Push(std::span<const Use> uses) {
  const auto lock = LockHealthy();
  uint64_t pushed = pushed_;
  for (const Use& use : uses) {
    if (use.file >= paths_.size())
      throw std::out_of_range(Concat("file ", use.file, " has not been added"));
    if (use.block == kInvalidBlock)
      throw std::out_of_range(
          Concat("block ", use.block, " is past the last, ", kInvalidBlock - 1));
    if (use.position < pushed) {
      throw std::out_of_range(Concat("position ", use.position, " comes after ", pushed,
                                     "; positions must not go down"));
    }
    pushed = use.position;
  }
  inbox_.insert(inbox_.end(), uses.begin(), uses.end());
  pushed_ = pushed;
  stats_.idle = false;
  news_.notify_one();
}

void FilePrefetcher::Advance(uint64_t position) {
  const auto lock = LockHealthy();
  if (position <= position_) return;
  position_ = position;
  stats_.idle = false;
  news_.notify_one();
}

FilePrefetcher::Stats FilePrefetcher::stats() {
  const auto lock = LockHealthy();
  return stats_;
}

// Publishes what has been done, sleeps if that is all, and takes the news. False to stop.
bool FilePrefetcher::Exchange(std::vector<Use>& uses, uint64_t& position) {
  if (planner_.idle()) storage_.CloseFiles();
  std::unique_lock lock(mutex_);
  const auto has_news = [&] { return stopping_ || !inbox_.empty() || position_ != position; };
  stats_ = {planner_.counters(), planner_.reads(), planner_.read_bytes(),
            planner_.window().evicted_blocks(), planner_.idle() && !has_news()};
  if (planner_.idle()) {
    news_.wait(lock, has_news);
  } else if (!planner_.reading()) {
    news_.wait_for(lock, ReadPlanner::kPacingPause, has_news);
  }
  uses.clear();
  uses.swap(inbox_);
  position = position_;
  return !stopping_;
}

void FilePrefetcher::Run() {
  try {
    std::vector<Use> uses;
    for (uint64_t position = 0; Exchange(uses, position);) {
      for (const Use& use : uses) {
        planner_.Note({{.number = use.file}}, use.block,
                      use.overwrites ? EffectKind::kInit : EffectKind::kRead, use.position);
      }
      planner_.Advance(position);
      planner_.Pump();
      planner_.AwaitOldest();
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace walahead
