// Does to storage what the server's redo does, without the redo itself.
//
// No tuple is inserted and no index is split. Each change is instead folded into its page, in a way
// that depends on all that the page held before, so that a lost write or a stale read shows in the
// page's final contents.
#pragma once

#include <cstdint>
#include <vector>

#include "walahead/base/task.h"
#include "walahead/prefetch/prefetcher.h"
#include "walahead/storage/buffer_pool.h"
#include "walahead/wal/record.h"

namespace walahead {

// What has been applied so far. A modelled disk charges processor time by it.
struct RedoProgress {
  Lsn lsn = 0;
  uint64_t records = 0;
  uint64_t wal_bytes = 0;
  // Pages that had to be given a buffer.
  uint64_t misses = 0;
  // Drops and truncations for which a server looks at every shared buffer: in all versions, and
  // besides those, the ones for which only version 13 does.
  uint64_t buffer_scans = 0;
  uint64_t avoidable_scans = 0;
};

class Redo {
 public:
  Redo(BufferPool& pool, Task& task) : pool_(pool), storage_(pool.storage()), task_(task) {}

  // Keeps and gives up buffers as this major version does. The default is as 13 to 18.
  void Imitate(int version);

  Storage& storage() { return storage_; }
  Task& task() { return task_; }
  const RedoProgress& progress() const { return progress_; }

  // Whether the page's file has been seen to reach that far. It asks storage nothing.
  bool IsKnownToExist(const BlockRef& ref) const {
    const std::optional<FileId> file = storage_.files().Find({ref.relation, ref.fork});
    return file && *file < sizes_.size() && ref.block < sizes_[*file];
  }

  // These two make it a PrefetchHost.
  FetchResult Prefetch(const BlockRef& ref);
  void Apply(const RecordBatch& batch, const Record& record, uint64_t hits = 0);

 private:
  static constexpr int64_t kNoFile = -1;
  static constexpr int64_t kNotAsked = -2;

  // In blocks, or kNoFile. Like the server, we ask storage once and then keep count.
  int64_t& SizeOf(FileId file);
  void Resize(FileId file, BlockNumber size);
  void CreateIfMissing(FileId file);
  void Drop(FileId file);

  BufferId Fetch(PageId page, EffectKind kind);
  BufferId Extend(PageId page);
  void Restore(const RecordBatch& batch, const Record& record, const Effect& effect,
               std::byte* frame);
  void Reshape(const Effect& effect);
  void CountScan(std::span<const Effect> effects);

  BufferPool& pool_;
  Storage& storage_;
  Task& task_;
  std::vector<int64_t> sizes_;
  bool counts_prefetcher_hits_ = false;
  RedoProgress progress_;
};

}  // namespace walahead
