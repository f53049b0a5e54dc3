// The narrow interface between everything that wants pages and what holds them: real files, or a
// modelled disk. Reads, residency and the clock all go through here, so that the same code runs
// over both.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/base/types.h"

namespace walahead {

// A fork's number in a FileTable.
using FileId = uint32_t;

// Numbers forks densely, in order of first use, so that a page's identity fits in a word.
class FileTable {
 public:
  FileId Intern(const RelationFork& fork) {
    if (const FileId* id = ids_.Find(fork)) [[likely]]
      return *id;
    return Add(fork);
  }

  std::optional<FileId> Find(const RelationFork& fork) const {
    const FileId* id = ids_.Find(fork);
    return id == nullptr ? std::nullopt : std::optional(*id);
  }

  const RelationFork& operator[](FileId file) const { return forks_[file]; }
  FileId size() const { return static_cast<FileId>(forks_.size()); }

 private:
  __attribute__((noinline)) FileId Add(const RelationFork& fork) {
    forks_.push_back(fork);
    return ids_[fork] = size() - 1;
  }

  // Roomy, so that the few forks of a typical workload do not collide.
  FlatMap<RelationFork, FileId> ids_{256};
  std::vector<RelationFork> forks_;
};

struct PageId {
  FileId file = 0;
  BlockNumber block = 0;

  friend auto operator<=>(const PageId&, const PageId&) = default;
};

inline uint64_t Hash(PageId page) { return Hash((uint64_t{page.file} << 32) | page.block); }

// What Amazon EBS fetches at once from a snapshot: 512 KiB.
inline constexpr BlockNumber kSnapshotChunkBlocks = 64;

inline constexpr uint32_t kPrefetchSlack = 16;

// Consecutive blocks of a fork.
struct Extent {
  FileId file = 0;
  BlockNumber first = 0;
  uint32_t count = 1;

  BlockNumber end() const { return first + count; }
};

// For one thread at a time.
class Storage {
 public:
  explicit Storage(FileTable files = {}, uint32_t block_size = kBlockSize)
      : files_(std::move(files)), block_size_(block_size) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  FileTable& files() { return files_; }
  uint64_t block_size() const { return block_size_; }

  // In blocks; nothing if the fork has no file.
  virtual std::optional<BlockNumber> Size(FileId file) = 0;
  // Creates the fork if need be, and truncates it or extends it with zeros.
  virtual void Resize(FileId file, BlockNumber from, BlockNumber to) = 0;
  virtual void Remove(FileId file) = 0;

  // Both wait. `frame` is one block, aligned for direct I/O; it is null if the pool has no frames.
  virtual void Read(PageId page, std::byte* frame) = 0;
  virtual void Write(PageId page, const std::byte* frame) = 0;
  // As Read, but only if the device is not needed. On false, the frame holds nothing of use.
  virtual bool ReadIfCached(PageId /*page*/, std::byte* /*frame*/) { return false; }
  // Of the page as it was last read: less than a block if the file ended within it.
  virtual size_t LengthOf(PageId /*page*/) const { return block_size_; }
  // Tells that redo has replaced the page without reading it, so any prefetch of it was wasted.
  virtual void Replaced(PageId /*page*/, bool /*by_image*/) {}
  // Tells that redo records a transaction's outcome, for which a server needs a page of pg_xact.
  virtual void TransactionEnded(uint32_t /*xid*/) {}

  // Starts reading, and does not wait for the device. The pages wait outside any buffer pool.
  virtual void Prefetch(Extent extent) = 0;
  // As Prefetch, but it may start only when kPrefetchSlack more pages have been read.
  virtual void PrefetchSoon(Extent extent) { Prefetch(extent); }
  // Tells whether the coming reads lie far apart, so that reading on from one would be in vain.
  virtual void ExpectScatter(bool /*scatter*/) {}
  // Whether a prefetch has completed.
  virtual bool Arrived(Extent extent) = 0;
  virtual void Await(Extent extent) = 0;

  // Sets one flag for each block: whether reading it would spare the device. False if unknown.
  virtual bool Resident(Extent extent, std::span<uint8_t> flags) = 0;

  // Tells apart the devices that forks lie on.
  virtual uint64_t Device(FileId /*file*/) { return 0; }

  // Drops the blocks from the cache, as far as they are clean. It does not wait.
  virtual bool CanRelease() const { return false; }
  virtual void Release(Extent /*extent*/) {}
  // Starts the write-back of those blocks that are dirty. It does not wait for the outcome.
  virtual void StartWriting(Extent /*extent*/) {}
  // Waits until all that has been written through this object is on the device.
  virtual void Sync() {}

  // Seconds since an arbitrary moment.
  virtual double Now() = 0;

 private:
  FileTable files_;
  const uint32_t block_size_;
};

}  // namespace walahead
