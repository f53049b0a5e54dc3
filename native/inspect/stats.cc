#include "inspect/stats.h"

#include <ranges>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "inspect/hot_blocks.h"
#include "walahead/base/flat_map.h"

namespace walahead {
namespace {

// One batch's share of the totals. Most references name a block that was named just before, and
// adding those up here keeps them away from HotBlocks, which does not fit the processor's cache.
class BatchTotals final : public Digest {
 public:
  struct OfRmgr : RecordTotals {
    uint8_t rmgr;
  };

  // A block may have several of these.
  struct OfBlock {
    Relation relation;
    BlockNumber block;
    Fork fork;
    uint32_t refs = 0;
    uint32_t images = 0;
    uint32_t image_bytes = 0;

    bool Is(const BlockRef& ref) const {
      return block == ref.block && relation == ref.relation && fork == ref.fork;
    }
  };

  void Make(const RecordBatch& batch) override {
    rmgrs_.clear();
    blocks_.clear();
    // Runs of one resource manager, and of one block, need no look-up.
    OfRmgr* totals = nullptr;
    OfBlock* block = nullptr;
    for (const Record& record : batch.records) {
      if (totals == nullptr || totals->rmgr != record.rmgr) totals = &TotalsOf(record.rmgr);
      ++totals->records;
      totals->bytes += record.length;
      totals->refs += record.ref_count;
      for (const BlockRef& ref : batch.RefsOf(record)) {
        if (block == nullptr || !block->Is(ref)) block = &TotalsOf(ref);
        ++block->refs;
        if (!ref.has(BlockRef::kHasImage)) continue;
        ++block->images;
        block->image_bytes += ref.image_length;
        ++totals->images;
        totals->image_bytes += ref.image_length;
      }
    }
  }

  std::span<const OfRmgr> rmgrs() const { return rmgrs_; }
  std::span<const OfBlock> blocks() const { return blocks_; }

 private:
  static constexpr int kRecentBits = 8;

  OfRmgr& TotalsOf(uint8_t rmgr) {
    uint8_t& place = rmgr_places_[rmgr];
    if (place < rmgrs_.size() && rmgrs_[place].rmgr == rmgr) return rmgrs_[place];
    place = static_cast<uint8_t>(rmgrs_.size());
    return rmgrs_.emplace_back(OfRmgr{{}, rmgr});
  }

  OfBlock& TotalsOf(const BlockRef& ref) {
    const uint64_t hash = Hash((uint64_t{ref.relation.number} << 32) | ref.block);
    uint32_t& place = recent_places_[hash >> (64 - kRecentBits)];
    if (place < blocks_.size() && blocks_[place].Is(ref)) return blocks_[place];
    place = static_cast<uint32_t>(blocks_.size());
    return blocks_.emplace_back(OfBlock{ref.relation, ref.block, ref.fork});
  }

  std::vector<OfRmgr> rmgrs_;
  std::vector<OfBlock> blocks_;
  // Only hints, which are checked, so they need no clearing between batches.
  std::array<uint8_t, 256> rmgr_places_{};
  std::array<uint32_t, size_t{1} << kRecentBits> recent_places_{};
};

// Given a batch's records backwards, it finds the last.
template <typename Records>
std::optional<int64_t> FirstCommitTime(const RecordBatch& batch, const Records& records) {
  for (const Record& record : records) {
    if (record.rmgr != kRmgrTransaction) continue;
    if (const auto end = TransactionEndOf(batch, record); end && end->committed) return end->time;
  }
  return std::nullopt;
}

class Tally {
 public:
  explicit Tally(WalStats& stats) : stats_(stats) {}

  void Add(const RecordBatch& batch, const BatchTotals& share) {
    for (const BatchTotals::OfRmgr& totals : share.rmgrs()) {
      stats_.by_rmgr[totals.rmgr] += totals;
      if (totals.rmgr != kRmgrTransaction) continue;
      if (!stats_.first_commit) stats_.first_commit = FirstCommitTime(batch, batch.records);
      if (const auto last = FirstCommitTime(batch, std::views::reverse(batch.records)))
        stats_.last_commit = last;
    }
    for (const BatchTotals::OfBlock& block : share.blocks()) {
      const uint64_t index = IndexOf(block.relation);
      stats_.by_relation[index] += {block.refs, block.images, block.image_bytes};
      const uint64_t file = (index << 2) | static_cast<uint8_t>(block.fork);
      entries_.push_back({(file << 32) | block.block, block.refs});
    }
    blocks_.Add(entries_);
    entries_.clear();
  }

  void Finish(size_t hot_blocks) {
    for (const auto [key, refs] : blocks_.Top(hot_blocks)) {
      const RelationFork file{stats_.by_relation[key >> 34].relation, kForks[(key >> 32) & 3]};
      stats_.hot_blocks.push_back({file, static_cast<BlockNumber>(key), refs});
    }
    stats_.hot_undercount = blocks_.undercount();
    std::ranges::sort(stats_.by_relation, [](const auto& a, const auto& b) {
      return a.refs != b.refs ? a.refs > b.refs : a.relation < b.relation;
    });
    for (const RecordTotals& totals : stats_.by_rmgr) stats_.total += totals;
  }

 private:
  uint32_t IndexOf(const Relation& relation) {
    std::vector<RelationTotals>& relations = stats_.by_relation;
    if (last_ < relations.size() && relations[last_].relation == relation) return last_;
    uint32_t& number = numbers_[{relation}];
    if (number == 0) {
      relations.push_back({{}, relation});
      number = static_cast<uint32_t>(relations.size());
    }
    return last_ = number - 1;
  }

  WalStats& stats_;
  // Places in by_relation, counted from 1.
  FlatMap<RelationFork, uint32_t> numbers_{256};
  uint32_t last_ = 0;
  std::vector<HotBlocks::Entry> entries_;
  HotBlocks blocks_;
};

}  // namespace

WalStats GatherStats(SourceOptions options, size_t hot_blocks, bool names, Task& task) {
  const double began = MonotonicSeconds();
  options.detail = Detail::kReferences;
  options.threads = DefaultDecodeThreads();
  options.allows_empty_range = true;
  options.make_digest = [] { return std::make_unique<BatchTotals>(); };
  const std::unique_ptr<RecordSource> source = OpenSource(options, task);
  WalStats stats{source->info().version, source->info().segment_size, source->info().start};
  Tally tally(stats);
  std::optional<Catalog> catalog;
  if (names) catalog.emplace(options, task);
  BatchTotals own;
  bool first = true;
  ForEachBatch(*source, task, "reading WAL", [&](const BatchPtr& batch) {
    if (std::exchange(first, false)) stats.start = batch->records.front().lsn;
    const auto* ahead = batch->DigestAs<BatchTotals>();
    if (ahead == nullptr) own.Make(*batch);
    tally.Add(*batch, ahead != nullptr ? *ahead : own);
    if (catalog) catalog->Apply(*batch);
  });
  tally.Finish(hot_blocks);
  if (catalog) {
    for (RelationTotals& each : stats.by_relation) each.name = catalog->NameOf(each.relation);
    for (HotBlock& each : stats.hot_blocks) each.name = catalog->NameOf(each.file.relation);
  }
  stats.end = source->end();
  stats.seconds = MonotonicSeconds() - began;
  return stats;
}

}  // namespace walahead
