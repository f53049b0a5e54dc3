// Storage on real files, laid out as PostgreSQL lays out a fork: in files of 1 GB.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "walahead/base/file.h"
#include "walahead/storage/read_engine.h"
#include "walahead/storage/storage.h"

namespace walahead {

struct FileStorageOptions {
  EngineKind engine = EngineKind::kFadvise;
  // O_DIRECT, which implies the pread engine.
  bool direct = false;
  unsigned pread_threads = 16;
  // Only for scratch files. Any other is opened read-only, and cannot be changed or synced.
  bool writable = false;
  // Turns the kernel's readahead off for our own descriptors.
  bool random_access = false;
  // Without this, a fork is one file of any size, which can only be read.
  bool split_files = true;
  // These two are only for such a file. The size is a power of two from 512 bytes to 64 kB.
  uint32_t block_size = kBlockSize;
  bool partial_last_block = false;
};

// Prefetching from a file that has gone is no error, since a live server may drop one at any time.
class FileStorage : public Storage {
 public:
  // Gives the path of a fork's first file.
  using PathOf = std::function<std::string(const RelationFork&)>;

  FileStorage(PathOf path_of, const FileStorageOptions& options, FileTable files = {});

  std::optional<BlockNumber> Size(FileId file) override;
  void Resize(FileId file, BlockNumber from, BlockNumber to) override;
  void Remove(FileId file) override;
  void Read(PageId page, std::byte* frame) override;
  bool ReadIfCached(PageId page, std::byte* frame) override;
  size_t LengthOf(PageId page) const override;
  void Write(PageId page, const std::byte* frame) override;
  void Prefetch(Extent extent) override;
  void PrefetchSoon(Extent extent) override;
  void ExpectScatter(bool scatter) override;
  bool Arrived(Extent extent) override { return Finish(extent, false); }
  void Await(Extent extent) override { Finish(extent, true); }
  bool Resident(Extent extent, std::span<uint8_t> flags) override;
  uint64_t Device(FileId file) override;
  bool CanRelease() const override { return !options_.direct; }
  void Release(Extent extent) override;
  void StartWriting(Extent extent) override;
  void Sync() override;
  double Now() override;

  // Waits for every prefetch, used or not.
  void Drain();

  // Lets go of all files; each is opened again when it is next needed.
  void CloseFiles();

  // The file that holds the page.
  std::string FilePath(PageId page);

 private:
  enum class IfMissing { kSkip, kFail, kCreate };

  // Null if skipped. Valid until the next call.
  const std::shared_ptr<File>& Open(PageId page, IfMissing if_missing);
  uint64_t OffsetOf(BlockNumber block) const;
  void RemoveFiles(FileId file, uint64_t from_block, BlockNumber size);
  void RequireWritable() const;
  void Remember(Extent prefetched);
  bool Finish(Extent extent, bool wait);

  template <typename Visit>
  void ForEachFile(Extent extent, Visit visit);

  const PathOf path_of_;
  const FileStorageOptions options_;
  const size_t max_open_files_;
  bool random_access_ = options_.random_access;
  // Keyed by the file's first block.
  FlatMap<PageId, std::shared_ptr<File>> open_files_;
  std::deque<PageId> opening_order_;
  std::deque<Extent> recent_prefetches_;
  FlatMap<PageId, uint32_t> partial_blocks_;
  std::unique_ptr<ReadEngine> engine_;
};

}  // namespace walahead
