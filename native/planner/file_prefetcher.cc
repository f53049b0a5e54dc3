#include "walahead/planner/file_prefetcher.h"

#include <bit>
#include <filesystem>
#include <stdexcept>

#include "planner/read_planner.h"
#include "walahead/base/error.h"

namespace walahead {
namespace {

// A look costs some 64 system calls, and the caller may advance for every block.
constexpr double kEvictionCheckSeconds = 0.01;

// The kernel caches no less, and reads all of it before it takes a write to a part.
constexpr uint32_t kLeastPageBytes = 4096;

// The caller reads through the page cache, and has no buffers that we know of.
PlannerOptions ForPlainFiles(PlannerOptions options) {
  options.shared_buffers = 0;
  options.rechecks_sizes = true;
  return options;
}

// The kernel takes advice about a directory or a pipe, and does nothing.
std::string RegularOrAbsent(std::string path) {
  std::error_code left_to_open;
  const std::filesystem::file_status status = std::filesystem::status(path, left_to_open);
  if (exists(status) && !is_regular_file(status)) {
    throw Error(ErrorCode::kBadInput, "cannot read ahead in ", path, ": it is ",
                is_directory(status) ? "a directory" : "not a regular file",
                ". Add the file that holds the blocks.");
  }
  return path;
}

}  // namespace

// Each file is a relation to the planner, named by its number.
FilePrefetcher::FilePrefetcher(const PlannerOptions& options, uint32_t block_size)
    : storage_(
          [this](const RelationFork& fork) {
            return RegularOrAbsent(PathOf(fork.relation.number));
          },
          {.random_access = true,
           .split_files = false,
           .block_size =
               std::has_single_bit(block_size) ? std::max(block_size, kLeastPageBytes) : block_size,
           .partial_last_block = true}),
      blocks_per_page_(static_cast<uint32_t>(storage_.block_size() / block_size)),
      planner_(std::make_unique<ReadPlanner>(storage_, ForPlainFiles(options))),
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
  path = RegularOrAbsent(std::move(path));
  const auto lock = LockHealthy();
  paths_.push_back(std::move(path));
  return static_cast<uint32_t>(paths_.size() - 1);
}

uint64_t FilePrefetcher::Push(std::span<const Use> uses) {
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
  return planned_uses_ + inbox_.size();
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
  if (planner_->idle()) storage_.CloseFiles();
  std::unique_lock lock(mutex_);
  const auto has_news = [&] { return stopping_ || !inbox_.empty() || position_ != position; };
  const bool idle = planner_->idle() && !losses_unchecked_;
  stats_ = {planner_->counters(),
            planner_->reads(),
            planner_->read_bytes(),
            planner_->window().evicted_blocks(),
            planner_->window().absent_blocks(),
            idle && !has_news()};
  if (idle) {
    news_.wait(lock, has_news);
  } else if (!planner_->reading()) {
    news_.wait_for(lock, ReadPlanner::kPacingPause, has_news);
  }
  losses_unchecked_ |= has_news();
  uses.clear();
  uses.swap(inbox_);
  planned_uses_ = planner_->foreseen_misses() + uses.size();
  position = position_;
  return !stopping_;
}

// An idle planner is not pumped, so without this it could sleep through the loss of what is next.
void FilePrefetcher::CheckLossesIfDue() {
  if (!losses_unchecked_ || storage_.Now() < next_loss_check_) return;
  losses_unchecked_ = false;
  next_loss_check_ = storage_.Now() + kEvictionCheckSeconds;
  planner_->SuspectLosses();
}

void FilePrefetcher::Run() {
  try {
    std::vector<Use> uses;
    for (uint64_t position = 0; Exchange(uses, position);) {
      for (const Use& use : uses) {
        planner_->Note(
            {{.number = use.file}}, use.block / blocks_per_page_,
            use.overwrites && blocks_per_page_ == 1 ? EffectKind::kInit : EffectKind::kRead,
            use.position);
      }
      planner_->Advance(position);
      CheckLossesIfDue();
      planner_->Pump();
      planner_->AwaitOldest();
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace walahead
