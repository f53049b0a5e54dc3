#include "storage/cache_control.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "storage/block_device.h"
#include "storage/page_cache.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

const uint64_t kPageBytes = sysconf(_SC_PAGESIZE);
constexpr uint64_t kMapCells = 32;
// Pages asked about at once, which bounds memory for a file of any size.
constexpr uint64_t kQueryPages = 65536;
// How far requests run ahead of the data that has arrived: enough to keep a disk's queue full.
constexpr uint64_t kLoadAheadBytes = uint64_t{16} << 20;
constexpr uint64_t kLoadStepBytes = uint64_t{1} << 20;
// The largest unit in which the kernel caches a file, where its pages are 4 kB.
constexpr uint64_t kLargePageBytes = uint64_t{2} << 20;
// Evicting ends when no page has left for this long.
constexpr double kEvictPatienceSeconds = 2;
constexpr std::chrono::milliseconds kEvictPause(10);

std::optional<Residency> Measure(const File& file, uint64_t offset, uint64_t bytes,
                                 const Task& task) {
  Residency residency;
  if (bytes == 0) return residency;
  const uint64_t end = offset + bytes;
  const uint64_t first_page = offset / kPageBytes;
  const uint64_t pages = (end - 1) / kPageBytes + 1 - first_page;
  const uint64_t cells = std::min(pages, kMapCells);
  std::vector<uint8_t> flags;
  for (uint64_t cell = 0, page = first_page; cell < cells; ++cell) {
    const uint64_t cell_end = first_page + (cell + 1) * pages / cells;
    const uint64_t cell_pages = cell_end - page;
    const uint64_t pages_before = residency.pages;
    while (page < cell_end) {
      task.ThrowIfCancelled();
      flags.resize(std::min(cell_end - page, kQueryPages));
      if (!QueryResidency(file, page * kPageBytes, kPageBytes, flags)) return std::nullopt;
      for (const uint8_t cached : flags) {
        const uint64_t start = page++ * kPageBytes;
        if (cached == 0) continue;
        ++residency.pages;
        residency.bytes += std::min(start + kPageBytes, end) - std::max(start, offset);
      }
    }
    residency.map.push_back(static_cast<double>(residency.pages - pages_before) /
                            static_cast<double>(cell_pages));
  }
  return residency;
}

// Reads whatever of the range is not cached. A read of its last byte waits for advice under way.
void FetchMissing(const File& file, uint64_t offset, uint64_t bytes, const Task& task) {
  std::vector<std::byte> buffer(1);
  file.ReadAt(offset + bytes - 1, buffer);
  const auto cached = Measure(file, offset, bytes, task);
  if (cached && cached->bytes == bytes) return;
  buffer.resize(bytes);
  file.ReadAt(offset, buffer);
}

// Advice keeps the disk busy, but the kernel may drop it and never says when it is done.
void Load(const File& file, const FileRange& range, uint64_t done_before, Task& task) {
  // Without this, our reads would start readahead beyond the end of the range.
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_RANDOM);
  const uint64_t advice_bytes = BlockDevice(range.path).advice_bytes();
  uint64_t advised = 0;
  for (uint64_t done = 0; done < range.bytes; done += kLoadStepBytes) {
    task.Advance(done_before + done);
    if (advised < std::min(done + kLoadAheadBytes, range.bytes)) {
      const uint64_t bytes = std::min(kLoadAheadBytes, range.bytes - advised);
      AdviseWillNeed(file, range.offset + advised, bytes, advice_bytes);
      advised += bytes;
    }
    FetchMissing(file, range.offset + done, std::min(kLoadStepBytes, range.bytes - done), task);
  }
}

// The kernel drops a large page only as a whole. If one that straddles an end of the range has
// stayed, this drops it too, and reads back the part outside.
void Evict(const File& file, const FileRange& range, const Task& task) {
  const uint64_t end = range.offset + range.bytes;
  const bool to_the_end = end >= file.Size();
  // Without this, our reads would start readahead beyond the end of the range.
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_RANDOM);
  StartWriteBack(file, range.offset, range.bytes);
  DropClean(file, range.offset, to_the_end ? 0 : range.bytes);
  const auto left = Measure(file, range.offset, range.bytes, task);
  if (!left || left->bytes == 0) return;

  const uint64_t wide_start = AlignDown(range.offset, kLargePageBytes);
  const uint64_t wide_end = AlignUp(end, kLargePageBytes);
  std::vector<uint64_t> neighbours;
  const auto note_cached = [&](uint64_t from, uint64_t to) {
    std::vector<uint8_t> flags((to - from) / kPageBytes);
    QueryResidency(file, from, kPageBytes, flags);
    for (size_t i = 0; i < flags.size(); ++i) {
      if (flags[i] != 0) neighbours.push_back(from + i * kPageBytes);
    }
  };
  note_cached(wide_start, AlignUp(range.offset, kPageBytes));
  if (!to_the_end) note_cached(AlignDown(end, kPageBytes), wide_end);
  DropClean(file, wide_start, wide_end - wide_start);
  for (const uint64_t page : neighbours) AdviseWillNeed(file, page, kPageBytes, kPageBytes);
  for (const uint64_t page : neighbours) FetchMissing(file, page, kPageBytes, task);
}

// Only clean pages can be dropped, and we may not wait for a write. So this looks again and again.
void AwaitEviction(std::vector<FileRange> ranges, const Task& task) {
  uint64_t least = UINT64_MAX;
  for (double progress_at = MonotonicSeconds();
       !ranges.empty() && MonotonicSeconds() - progress_at < kEvictPatienceSeconds;) {
    uint64_t left = 0;
    std::erase_if(ranges, [&](const FileRange& range) {
      const auto file = File::OpenIfExists(range.path);
      if (!file) return true;
      const auto cached = Measure(*file, range.offset, range.bytes, task);
      if (cached && cached->bytes == 0) return true;
      left += cached ? cached->bytes : range.bytes;
      Evict(*file, range, task);
      return false;
    });
    if (left < least) std::tie(least, progress_at) = std::pair(left, MonotonicSeconds());
    if (!ranges.empty()) std::this_thread::sleep_for(kEvictPause);
  }
}

const char* PhaseOf(CacheAction action) {
  if (action == CacheAction::kLoad) return "loading";
  return action == CacheAction::kEvict ? "evicting" : "examining";
}

// True if the kernel says that the action has nothing to do.
bool IsSettled(CacheAction action, const CacheOutcome& outcome) {
  if (action == CacheAction::kStatus) return true;
  const uint64_t goal = action == CacheAction::kLoad ? outcome.range.bytes : 0;
  return outcome.before && outcome.before->bytes == goal;
}

}  // namespace

std::vector<CacheOutcome> ControlCache(CacheAction action, std::span<const FileRange> ranges,
                                       Task& task) {
  uint64_t total = 0;
  for (const FileRange& range : ranges) total += range.bytes;
  task.Begin(PhaseOf(action), total);

  std::vector<CacheOutcome> outcomes;
  std::vector<FileRange> leaving;
  uint64_t done = 0;
  for (const FileRange& asked : ranges) {
    if (const auto file = File::OpenIfExists(asked.path)) {
      const uint64_t size = file->Size();
      const uint64_t offset = asked.offset;
      const uint64_t bytes = std::min(asked.bytes, size - std::min(size, offset));
      const auto before = Measure(*file, offset, bytes, task);
      const auto& outcome = outcomes.emplace_back(
          CacheOutcome{.range = {asked.path, offset, bytes}, .before = before, .after = before});
      if (!IsSettled(action, outcome) && action == CacheAction::kLoad) {
        Load(*file, outcome.range, done, task);
      } else if (!IsSettled(action, outcome)) {
        Evict(*file, outcome.range, task);
        leaving.push_back(outcome.range);
      }
    }
    task.Advance(done += asked.bytes);
  }
  if (action == CacheAction::kStatus) return outcomes;
  AwaitEviction(std::move(leaving), task);

  // Measured only now, since loading a later file may have pushed an earlier one out.
  for (CacheOutcome& outcome : outcomes) {
    const auto& [path, offset, bytes] = outcome.range;
    const auto file = File::OpenIfExists(path);
    outcome.after = file ? Measure(*file, offset, bytes, task) : Residency{};
  }
  return outcomes;
}

}  // namespace walahead
