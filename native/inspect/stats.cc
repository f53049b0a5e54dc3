#include "inspect/stats.h"

#include "base/clock.h"
#include "base/flat_map.h"
#include "inspect/hot_blocks.h"

namespace walahead {
namespace {

class Tally {
 public:
  explicit Tally(WalStats& stats) : stats_(stats) {}

  void Add(const RecordBatch& batch) {
    for (const Record& record : batch.records) {
      RecordTotals& totals = stats_.by_rmgr[record.rmgr];
      ++totals.records;
      totals.bytes += record.length;
      totals.refs += record.ref_count;
      for (const BlockRef& ref : batch.RefsOf(record)) {
        const uint64_t index = IndexOf(ref.relation);
        if (ref.has(BlockRef::kHasImage)) {
          const RefTotals image{0, 1, ref.image_length};
          totals += image;
          stats_.by_relation[index] += image;
        }
        AddBlock((index << 34) | (uint64_t{static_cast<uint8_t>(ref.fork)} << 32) | ref.block);
      }
    }
  }

  void Finish(size_t hot_blocks) {
    for (const HotBlocks::Entry& recent : recent_) Flush(recent);
    for (const auto [key, refs] : blocks_.Top(hot_blocks)) {
      const RelationFork file{stats_.by_relation[key >> 34].relation, kForks[(key >> 32) & 3]};
      stats_.hot_blocks.push_back({file, static_cast<BlockNumber>(key), refs});
    }
    stats_.hot_undercount = blocks_.undercount();
    std::ranges::sort(stats_.by_relation, [](const auto& a, const auto& b) {
      return a.refs != b.refs ? a.refs > b.refs : a.relation < b.relation;
    });
    for (const RecordTotals& totals : stats_.by_rmgr) {
      stats_.total += totals;
      stats_.total.records += totals.records;
      stats_.total.bytes += totals.bytes;
    }
  }

 private:
  static constexpr int kRecentBits = 8;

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

  // Most references name a block that was named just before. Counting those in a small table keeps
  // them away from the large one, which does not fit the processor's cache.
  void AddBlock(uint64_t key) {
    HotBlocks::Entry& recent = recent_[Hash(key) >> (64 - kRecentBits)];
    if (recent.key != key) Flush(std::exchange(recent, {key, 0}));
    ++recent.count;
  }

  void Flush(const HotBlocks::Entry& entry) {
    if (entry.count == 0) return;
    blocks_.Add(entry.key, entry.count);
    stats_.by_relation[entry.key >> 34].refs += entry.count;
  }

  WalStats& stats_;
  // Places in by_relation, counted from 1.
  FlatMap<RelationFork, uint32_t> numbers_{256};
  uint32_t last_ = 0;
  std::array<HotBlocks::Entry, size_t{1} << kRecentBits> recent_{};
  HotBlocks blocks_;
};

}  // namespace

WalStats GatherStats(SourceOptions options, size_t hot_blocks, Task& task) {
  const double began = MonotonicSeconds();
  options.detail = Detail::kReferences;
  options.threads = DefaultDecodeThreads();
  const std::unique_ptr<RecordSource> source = OpenSource(options, task);
  WalStats stats{source->info().version, source->info().segment_size};
  Tally tally(stats);
  bool first = true;
  ForEachBatch(*source, task, "reading WAL", [&](const BatchPtr& batch) {
    if (std::exchange(first, false)) stats.start = batch->records.front().lsn;
    tally.Add(*batch);
  });
  tally.Finish(hot_blocks);
  stats.end = source->end();
  stats.seconds = MonotonicSeconds() - began;
  return stats;
}

}  // namespace walahead
