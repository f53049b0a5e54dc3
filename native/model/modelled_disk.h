// Storage that holds no data and only keeps time: a page cache, the kernel's readahead and
// write-back, and a device with caps. Its clock is the caller's processor time, plus system calls,
// plus waiting.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "model/cache_model.h"
#include "model/disk_queue.h"
#include "model/readahead_model.h"
#include "model/write_back.h"
#include "walahead/model/read_ledger.h"
#include "walahead/storage/storage.h"

namespace walahead {

class ModelledDisk final : public Storage {
 public:
  struct Hooks {
    // The processor time that the caller has used so far.
    std::function<double()> busy_seconds = [] { return 0.0; };
    // Is told of each request to the device. Those of pg_xact are in `kNoRelation`.
    std::function<void(Extent)> on_read = [](Extent) {};
    // For a recovery that is under way: what its files and the page cache hold.
    std::function<std::optional<BlockNumber>(const RelationFork&)> real_size;
    std::function<bool(const RelationFork&, BlockNumber)> really_cached;
  };

  // `sizes` go by FileId, with nothing for a fork that has no file. Of later forks it asks
  // `hooks.real_size`.
  ModelledDisk(const DiskModel& model, FileTable files,
               std::vector<std::optional<BlockNumber>> sizes, Hooks hooks);

  std::optional<BlockNumber> Size(FileId file) override;
  void Resize(FileId file, BlockNumber from, BlockNumber to) override;
  void Remove(FileId file) override;
  void Read(PageId page, std::byte* frame) override;
  void Write(PageId page, const std::byte* frame) override;
  void Replaced(PageId page, bool by_image) override;
  void TransactionEnded(uint32_t xid) override;
  void Prefetch(Extent extent) override;
  bool Arrived(Extent extent) override { return ReadyAt(extent) <= Now(); }
  void Await(Extent extent) override { AwaitRead(ReadyAt(extent)); }
  bool Resident(Extent extent, std::span<uint8_t> flags) override;
  bool CanRelease() const override { return true; }
  void Release(Extent extent) override { cache_.Discard(extent, WasteCause::kUnneeded); }
  void StartWriting(Extent extent) override;
  void Sync() override;
  double Now() override { return busy_seconds() + waits_.reads + waits_.writes + waits_.other; }

  // Has the kernel write all dirty pages in the background.
  void StartSync() { write_back_.StartSweep(Now()); }
  // Returns when the segment is synced.
  double WriteSegment(uint32_t bytes);
  // The caller waits for something other than the disk.
  void SleepUntil(double moment) { WaitUntil(moment, waits_.other); }
  // Ends a stretch in which everything was taken as cached, with no more than this much dirty.
  void Cool(uint64_t dirty_bytes);

  struct Waits {
    double reads = 0;
    double writes = 0;
    double other = 0;
  };

  double busy_seconds() const { return hooks_.busy_seconds() + system_seconds_; }
  const Waits& waits() const { return waits_; }
  const ReadCount& read_so_far() const { return read_so_far_; }
  const WriteBack& write_back() const { return write_back_; }
  // When the device will have served all that it has been asked for.
  double drained() const { return queue_.drained(); }
  // Of one block each. They belong to no relation, so the accounts leave them out.
  uint64_t xact_reads() const { return xact_pages_.size(); }

  // By FileId. Whatever has not been used by now counts as wasted.
  const std::vector<ReadAccount>& CloseAccounts();

 private:
  enum class Origin { kDemand, kPrefetch };

  void WaitUntil(double moment, double& account);
  void AwaitRead(double moment) { WaitUntil(moment, waits_.reads); }
  double ReadyAt(Extent extent) const;
  double Submit(Extent extent, Origin origin);
  void ReadMissing(Extent extent, Origin origin);
  void ReadWindow(PageId page, const ReadaheadModel::Window& window);
  void FollowMark(PageId page, uint32_t mark_blocks, ReadaheadModel& readahead);

  DiskModel model_;
  const Hooks hooks_;
  std::vector<std::optional<BlockNumber>> sizes_;
  ReadLedger ledger_;
  CacheModel cache_;
  DiskQueue queue_;
  const uint32_t request_blocks_;
  const ReadaheadRules readahead_rules_;
  WriteBack write_back_;
  // By fork and the number of its 1 GB file.
  FlatMap<PageId, ReadaheadModel> readahead_;
  std::set<uint32_t> xact_pages_;
  double system_seconds_ = 0;
  Waits waits_;
  ReadCount read_so_far_;
};

}  // namespace walahead
