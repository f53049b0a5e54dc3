#include "replay/yardstick.h"

#include <algorithm>

namespace walahead {
namespace {

// Under a pool of one buffer, storage is told of every page that redo turns to, and why.
class UseRecorder final : public Storage {
 public:
  UseRecorder(const FileTable& files, FileSizes sizes, Belady& memory)
      : Storage(files), sizes_(std::move(sizes)), memory_(memory) {
    for (const std::optional<BlockNumber> size : sizes_) forks_.push_back({size.value_or(0)});
  }

  std::optional<BlockNumber> Size(FileId file) override {
    return file < sizes_.size() ? sizes_[file] : std::nullopt;
  }

  // Redo extends a file up to the page that it wants.
  void Resize(FileId file, BlockNumber from, BlockNumber to) override {
    History& fork = HistoryOf(file);
    fork.old_end = std::min(fork.old_end, to);
    if (to <= from) return;
    for (BlockNumber block = from; block < std::min(to - 1, fork.used_end); ++block)
      memory_.Forget({file, block});
    Replaced({file, to - 1}, false);
  }

  void Remove(FileId file) override { HistoryOf(file).old_end = 0; }
  void Read(PageId page, std::byte* /*frame*/) override {
    memory_.Need(page, page.block < Use(page).old_end);
  }
  void Replaced(PageId page, bool /*by_image*/) override {
    Use(page);
    memory_.Overwrite(page);
  }

  void Write(PageId /*page*/, const std::byte* /*frame*/) override {}
  void Prefetch(Extent /*extent*/) override {}
  bool Arrived(Extent /*extent*/) override { return true; }
  void Await(Extent /*extent*/) override {}
  bool Resident(Extent /*extent*/, std::span<uint8_t> /*flags*/) override { return false; }
  double Now() override { return 0; }

 private:
  struct History {
    // Blocks before this one have been there since before recovery.
    BlockNumber old_end = 0;
    BlockNumber used_end = 0;
  };

  History& HistoryOf(FileId file) {
    if (file >= forks_.size()) forks_.resize(file + 1);
    return forks_[file];
  }

  const History& Use(PageId page) {
    History& fork = HistoryOf(page.file);
    fork.used_end = std::max(fork.used_end, page.block + 1);
    return fork;
  }

  // As before recovery. Redo asks once, and then keeps count.
  const FileSizes sizes_;
  std::vector<History> forks_;
  Belady& memory_;
};

}  // namespace

ReadLimits LimitsOf(const Scenario& scenario) {
  return {uint64_t{scenario.server.shared_buffers} + scenario.disk.cache_blocks(),
          scenario.disk.request_blocks(), scenario.disk.warm};
}

ReadCount Cover(std::span<const Extent> pages, uint32_t request_blocks, uint32_t max_gap) {
  ReadCount count;
  Extent request{kNoRelation};
  for (const Extent& run : pages) {
    for (BlockNumber block = run.first; block < run.end(); ++block) {
      if (run.file != request.file || block - request.end() > max_gap ||
          block - request.first >= request_blocks ||
          block / kBlocksPerFile != request.first / kBlocksPerFile) {
        ++count.reads;
        request = {run.file, block, 0};
      }
      count.blocks += block + 1 - request.end();
      request.count = block + 1 - request.first;
    }
  }
  return count;
}

// Forgetting costs up to a memory's worth of misses, so it must be rare beside that.
LeastReadsFinder::LeastReadsFinder(const FileTable& files, FileSizes sizes,
                                   const ReadLimits& limits, Task& task)
    : limits_(limits),
      memory_(limits.memory_blocks, std::max(Belady::kTrackedPages, 4 * limits.memory_blocks)),
      recorder_(std::make_unique<UseRecorder>(files, std::move(sizes), memory_)),
      pool_(*recorder_, 1, BufferPool::Frames::kNone),
      redo_(pool_, task) {}

void LeastReadsFinder::Feed(const RecordBatch& batch) {
  for (const Record& record : batch.records) redo_.Apply(batch, record);
}

Yardstick LeastReadsFinder::Finish() const {
  const uint32_t request = limits_.request_blocks;
  const uint64_t blocks = memory_.misses();
  std::vector<Extent> first_reads = memory_.first_misses().Extents();
  const uint64_t reads =
      std::max(Cover(first_reads, request, request).reads, (blocks + request - 1) / request);
  return {limits_, {reads, blocks}, std::move(first_reads)};
}

Yardstick FindLeastReads(RecordSource& wal, const Survey& survey, SizeGuess guess,
                         const ReadLimits& limits, Task& task) {
  if (limits.warm) return {limits};
  LeastReadsFinder finder(survey.files(), survey.Sizes(guess), limits, task);
  ForEachBatch(wal, task, "finding the least reads",
               [&](const BatchPtr& batch) { finder.Feed(*batch); });
  survey.RequireAllRead(finder.progress().records, finder.progress().lsn);
  return finder.Finish();
}

}  // namespace walahead
