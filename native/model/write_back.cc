#include "model/write_back.h"

#include <algorithm>
#include <bit>

namespace walahead {
namespace {

// Linux's defaults: vm.dirty_background_ratio, vm.dirty_ratio, vm.dirty_expire_centisecs, and the
// depth to which it throttles background writes so that reads get through.
constexpr uint64_t kBackgroundPercent = 10;
constexpr uint64_t kLimitPercent = 20;
constexpr double kExpireSeconds = 30;
constexpr size_t kFlusherDepth = 16;

constexpr BlockNumber kWordBlocks = 64;

PageId WordOf(PageId page) { return {page.file, page.block / kWordBlocks}; }

// The bits of a word that stand for blocks from `block` on.
uint64_t BitsFrom(uint64_t block, BlockNumber word) {
  const uint64_t first = uint64_t{word} * kWordBlocks;
  if (block <= first) return ~uint64_t{0};
  return block - first >= kWordBlocks ? 0 : ~uint64_t{0} << (block - first);
}

}  // namespace

WriteBack::WriteBack(DiskQueue& queue, uint32_t cache_blocks, uint32_t request_blocks)
    : queue_(queue),
      background_blocks_(cache_blocks * kBackgroundPercent / 100),
      limit_blocks_(cache_blocks * kLimitPercent / 100),
      request_blocks_(request_blocks),
      expires_at_(kExpireSeconds) {}

double WriteBack::Dirty(PageId page, double now) {
  RunUntil(now);
  uint64_t& word = dirty_[WordOf(page)];
  const uint64_t bit = uint64_t{1} << (page.block % kWordBlocks);
  dirty_blocks_ += (word & bit) == 0 ? 1 : 0;
  word |= bit;
  while (dirty_blocks_ > limit_blocks_) FlushOne();
  return clock_;
}

void WriteBack::Forget(Extent extent) {
  const uint64_t end = uint64_t{extent.first} + extent.count;
  auto word = dirty_.lower_bound(WordOf({extent.file, extent.first}));
  while (word != dirty_.end() && word->first.file == extent.file &&
         uint64_t{word->first.block} * kWordBlocks < end) {
    const BlockNumber index = word->first.block;
    const uint64_t bits = word->second & BitsFrom(extent.first, index) & ~BitsFrom(end, index);
    dirty_blocks_ -= std::popcount(bits);
    word->second &= ~bits;
    word = word->second == 0 ? dirty_.erase(word) : std::next(word);
  }
}

void WriteBack::KeepAtMost(uint64_t blocks) {
  for (; dirty_blocks_ > blocks; dirty_.erase(dirty_.begin()))
    dirty_blocks_ -= std::popcount(dirty_.begin()->second);
}

bool WriteBack::FlusherHasWork() const {
  return dirty_blocks_ > (sweeping_ ? 0 : background_blocks_);
}

double WriteBack::FlusherFreeAt() const {
  return std::max(clock_, in_flight_.size() < kFlusherDepth ? 0 : in_flight_.front());
}

void WriteBack::RunUntil(double now) {
  if (now >= expires_at_) {
    clock_ = std::max(clock_, expires_at_);
    expires_at_ = now + kExpireSeconds;
    sweeping_ = dirty_blocks_ > 0;
  }
  while (FlusherHasWork() && FlusherFreeAt() <= now) FlushOne();
  clock_ = std::max(clock_, now);
}

void WriteBack::StartSweep(double now) {
  RunUntil(now);
  cursor_ = {};
  sweeping_ = dirty_blocks_ > 0;
}

void WriteBack::FlushOne() {
  const std::optional<Extent> run = FindRun(cursor_);
  cursor_ = run ? PageId{run->file, run->end()} : PageId{};
  sweeping_ &= run && run->count < dirty_blocks_;
  if (!run) return;
  clock_ = FlusherFreeAt();
  if (in_flight_.size() == kFlusherDepth) in_flight_.pop_front();
  in_flight_.push_back(Submit(*run, clock_).completed);
}

double WriteBack::Start(Extent extent, double now) {
  RunUntil(now);
  for (PageId from{extent.file, extent.first};;) {
    const std::optional<Extent> run = FindRun(from, extent.end());
    if (!run) return clock_;
    clock_ = Submit(*run, clock_).accepted;
    from.block = run->end();
  }
}

double WriteBack::Sync(double now) {
  RunUntil(now);
  while (const std::optional<Extent> run = FindRun({})) clock_ = Submit(*run, clock_).accepted;
  return all_.writes > 0 ? std::max(clock_, queue_.drained()) : clock_;
}

double WriteBack::WriteOther(uint32_t blocks, double now) {
  RunUntil(now);
  double completed = now;
  for (uint32_t first = 0; first < blocks; first += request_blocks_)
    completed =
        Submit({kNoRelation, first, std::min(request_blocks_, blocks - first)}, now).completed;
  return completed;
}

std::optional<Extent> WriteBack::FindRun(PageId from, BlockNumber end) const {
  auto word = dirty_.lower_bound(WordOf(from));
  uint64_t bits = 0;
  for (; word != dirty_.end(); ++word) {
    const bool is_first = word->first == WordOf(from);
    bits = word->second & (is_first ? BitsFrom(from.block, word->first.block) : ~uint64_t{0});
    if (bits != 0) break;
  }
  if (bits == 0) return std::nullopt;
  Extent run{word->first.file, word->first.block * kWordBlocks + std::countr_zero(bits), 0};
  if (end != kInvalidBlock && (run.file != from.file || run.first >= end)) return std::nullopt;

  const uint32_t most =
      std::min({request_blocks_, end - run.first, kBlocksPerFile - run.first % kBlocksPerFile});
  while (run.count < most && word != dirty_.end() && word->first == WordOf({run.file, run.end()})) {
    run.count += std::countr_one(word->second >> (run.end() % kWordBlocks));
    ++word;
  }
  run.count = std::min(run.count, most);
  return run;
}

DiskQueue::Ticket WriteBack::Submit(Extent run, double now) {
  Forget(run);
  all_ = {all_.writes + 1, all_.blocks + run.count};
  if (run.count * 2 >= request_blocks_)
    long_runs_ = {long_runs_.writes + 1, long_runs_.blocks + run.count};
  return queue_.Submit(now, run);
}

}  // namespace walahead
