// Accounts for every read of a modelled disk: was it of use to redo, and if not, why not.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "walahead/storage/storage.h"

namespace walahead {

enum class WasteCause : uint8_t {
  // Redo replaced the page with a full-page image, or initialised it.
  kImage,
  kInit,
  // The page cache let go of it before redo came.
  kEvicted,
  // Its relation was dropped or truncated.
  kDropped,
  // Redo never asked for it. The kernel guessed wrong, or else a policy asked for it.
  kReadahead,
  kUnneeded,
};

inline constexpr std::array<std::string_view, 6> kWasteCauseNames = {
    "image", "init", "evicted", "dropped", "readahead", "unneeded"};

struct ReadCount {
  uint64_t reads = 0;
  uint64_t blocks = 0;

  ReadCount& operator+=(const ReadCount& other) {
    reads += other.reads;
    blocks += other.blocks;
    return *this;
  }
};

// Each block is wasted or not by itself. A read is wasted only if all of its blocks are, and then
// for the same cause as the last of them.
struct ReadAccount {
  ReadCount total;
  std::array<ReadCount, kWasteCauseNames.size()> wasted_by{};
  // The wasted reads that a policy asked for, as against the kernel.
  uint64_t wasted_prefetches = 0;

  ReadCount wasted() const {
    ReadCount sum;
    for (const ReadCount& count : wasted_by) sum += count;
    return sum;
  }

  ReadAccount& operator+=(const ReadAccount& other) {
    total += other.total;
    wasted_prefetches += other.wasted_prefetches;
    for (size_t i = 0; i < wasted_by.size(); ++i) wasted_by[i] += other.wasted_by[i];
    return *this;
  }
};

class ReadLedger {
 public:
  using Entry = uint32_t;
  static constexpr Entry kNoEntry = ~Entry{0};

  // Each of the extent's blocks must be settled once, with Used, Wasted or Abandoned.
  Entry Open(Extent extent, WasteCause if_abandoned) {
    if (extent.file >= accounts_.size()) accounts_.resize(extent.file + 1);
    accounts_[extent.file].total += {1, extent.count};
    if (free_.empty()) {
      free_.push_back(static_cast<Entry>(open_.size()));
      open_.emplace_back();
    }
    const Entry entry = free_.back();
    free_.pop_back();
    open_[entry] = {extent.file, extent.count, if_abandoned};
    return entry;
  }

  void Used(Entry entry) {
    open_[entry].used = true;
    Settle(entry);
  }

  void Wasted(Entry entry, WasteCause cause) {
    const OpenRead& read = open_[entry];
    const bool wholly = read.unsettled == 1 && !read.used;
    accounts_[read.file].wasted_by[static_cast<size_t>(cause)] += {wholly ? 1U : 0U, 1};
    if (wholly && read.if_abandoned == WasteCause::kUnneeded)
      ++accounts_[read.file].wasted_prefetches;
    Settle(entry);
  }

  void Abandoned(Entry entry) { Wasted(entry, open_[entry].if_abandoned); }

  // By FileId; files after the last one that was read are left out.
  const std::vector<ReadAccount>& accounts() const { return accounts_; }

 private:
  struct OpenRead {
    FileId file = 0;
    uint32_t unsettled = 0;
    WasteCause if_abandoned = WasteCause::kUnneeded;
    bool used = false;
  };

  void Settle(Entry entry) {
    if (--open_[entry].unsettled == 0) free_.push_back(entry);
  }

  std::vector<ReadAccount> accounts_;
  std::vector<OpenRead> open_;
  std::vector<Entry> free_;
};

}  // namespace walahead
