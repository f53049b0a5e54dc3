#include "wal/effects.h"

#include <algorithm>
#include <optional>

#include "cluster/releases.h"
#include "wal/rmgr.h"
#include "walahead/wal/meaning.h"

namespace walahead {
namespace {

constexpr BlockNumber kHeapBlocksPerVmPage = 32672;
constexpr BlockNumber kSlotsPerFsmPage = 4069;

// The free-space map is a three-level tree, stored depth first.
BlockNumber FsmLeafOf(BlockNumber heap_block) {
  const BlockNumber leaf = heap_block / kSlotsPerFsmPage;
  return leaf + leaf / kSlotsPerFsmPage + leaf / (kSlotsPerFsmPage * kSlotsPerFsmPage) + 2;
}

enum Heap2Info : uint8_t {
  // These three clean, prune, vacuum or freeze a page, depending on the version.
  kHeap2PruneFirst = 0x10,
  kHeap2PruneSecond = 0x20,
  kHeap2PruneThird = 0x30,
  kHeap2Visible = 0x40,
  kHeap2MultiInsert = 0x50,
  kHeap2LockUpdated = 0x60,
};

// Where heap records keep their flags, and the flags that say that an all-visible bit was cleared.
constexpr size_t kMultiInsertFlagsAt = 0;
constexpr size_t kInsertFlagsAt = 2;
constexpr uint8_t kClearsVisible = 0x01;
constexpr uint8_t kClearsVisibleOnNewPage = 0x02;

class Interpreter {
 public:
  Interpreter(Record& record, RecordBatch& batch)
      : batch_(batch),
        main_data_(batch.MainDataOf(record)),
        record_(record),
        refs_(batch.RefsOf(record)),
        effects_(batch.effects) {}

  void Run() {
    switch (record_.rmgr) {
      case kRmgrHeap:
        return Heap();
      case kRmgrHeap2:
        return Heap2();
      case kRmgrXlog:
        return Xlog();
      case kRmgrTransaction:
        return Transaction();
      case kRmgrStorage:
        return Storage();
      case kRmgrDatabase:
        return Database();
      default:
        return AllPages();
    }
  }

 private:
  template <typename T>
  std::optional<T> Field(uint64_t offset) const {
    if (offset + sizeof(T) > main_data_.size()) return std::nullopt;
    return Load<T>(main_data_.data() + offset);
  }

  bool Flagged(size_t offset, uint8_t mask) const {
    return (Field<uint8_t>(offset).value_or(0) & mask) != 0;
  }

  void Add(EffectKind kind, const Relation& relation, Fork fork, BlockNumber block,
           uint8_t ref = Effect::kNoRef) {
    // Filled in place: a temporary would be written by bytes and then reloaded whole, a stall.
    Effect& effect = effects_.emplace_back();
    effect.relation = relation;
    effect.block = block;
    effect.fork = fork;
    effect.kind = kind;
    effect.ref = ref;
  }

  void Reshape(EffectKind kind, const Relation& relation = {}, Fork fork = Fork::kMain,
               BlockNumber block = 0) {
    record_.reshapes = true;
    Add(kind, relation, fork, block);
  }

  void Page(const BlockRef& ref) {
    EffectKind kind = ref.fork == Fork::kVm ? EffectKind::kVisitMap : EffectKind::kRead;
    if (ref.has(BlockRef::kWillInit)) kind = EffectKind::kInit;
    if (ref.has(BlockRef::kApplyImage)) kind = EffectKind::kRestore;
    Add(kind, ref.relation, ref.fork, ref.block, static_cast<uint8_t>(&ref - refs_.data()));
  }

  void AllPages() {
    for (const BlockRef& ref : refs_) Page(ref);
  }

  void FreeSpace(const BlockRef& heap) {
    Add(EffectKind::kVisitMap, heap.relation, Fork::kFsm, FsmLeafOf(heap.block));
  }

  // Redo records the free space of a page that it leaves nearly full. The WAL does not say which
  // those are, so take every page that it did not just restore or initialise.
  void FreeSpaceAfterInsert(const BlockRef& heap) {
    if (!heap.has(BlockRef::kApplyImage) && !heap.has(BlockRef::kWillInit)) FreeSpace(heap);
  }

  // Newer versions name the map pages that they clear; older ones only set a flag.
  void ClearVisible(const BlockRef& heap, bool flagged) {
    if (!flagged || refs_.back().fork == Fork::kVm) return;
    Add(EffectKind::kVisitMap, heap.relation, Fork::kVm, heap.block / kHeapBlocksPerVmPage);
  }

  // The shape of most heap records: the visibility map, then the heap page.
  void ChangeHeapPage(size_t flags_at) {
    ClearVisible(refs_[0], Flagged(flags_at, kClearsVisible));
    for (const BlockRef& ref : refs_.subspan(1)) Page(ref);
    Page(refs_[0]);
  }

  // Reference 0 is the new tuple's page, and the old tuple's follows if it differs.
  void Update() {
    const BlockRef& new_page = refs_[0];
    const bool moved = refs_.size() > 1 && refs_[1].fork == Fork::kMain;
    for (const BlockRef& map : refs_.subspan(moved ? 2 : 1)) Page(map);
    ClearVisible(refs_[moved ? 1 : 0], Flagged(kTupleFlagsAt, kClearsVisible));
    if (moved) Page(refs_[1]);
    ClearVisible(new_page, Flagged(kTupleFlagsAt, kClearsVisibleOnNewPage));
    Page(new_page);
  }

  void Heap() {
    if (refs_.empty()) return;
    switch (record_.info & kOperationMask) {
      case kHeapInsert:
        ChangeHeapPage(kInsertFlagsAt);
        return FreeSpaceAfterInsert(refs_[0]);
      case kHeapUpdate:
        Update();
        return FreeSpaceAfterInsert(refs_[0]);
      case kHeapHotUpdate:
        return Update();
      case kHeapDelete:
      case kHeapLock:
        return ChangeHeapPage(kTupleFlagsAt);
      default:
        return AllPages();
    }
  }

  bool PruneFreesSpace(uint8_t operation) const {
    const auto [kinds, flags] = ReleaseOf(batch_.version).pruning;
    return operation / kHeap2PruneFirst <= kinds || (Field<uint16_t>(0).value_or(0) & flags) != 0;
  }

  void Heap2() {
    if (refs_.empty()) return;
    switch (const uint8_t operation = record_.info & kOperationMask) {
      case kHeap2PruneFirst:
      case kHeap2PruneSecond:
      case kHeap2PruneThird:
        AllPages();
        if (PruneFreesSpace(operation)) FreeSpace(refs_[0]);
        return;
      case kHeap2Visible:
        // The map page is named first, but visited last.
        if (refs_.size() != 2) return AllPages();
        Page(refs_[1]);
        FreeSpace(refs_[1]);
        return Page(refs_[0]);
      case kHeap2MultiInsert:
        ChangeHeapPage(kMultiInsertFlagsAt);
        return FreeSpaceAfterInsert(refs_[0]);
      case kHeap2LockUpdated:
        return ChangeHeapPage(kTupleFlagsAt);
      default:
        return AllPages();
    }
  }

  void Xlog() {
    const uint8_t type = record_.info & kRmgrInfoMask;
    if (type == kXlogShutdownCheckpoint || type == kXlogEndOfRecovery) Reshape(EffectKind::kHold);
    for (const BlockRef& ref : refs_) {
      // With full_page_writes off, a hint record has no image, and redo ignores it.
      if (type != kXlogImageForHint || ref.has(BlockRef::kHasImage)) Page(ref);
    }
  }

  void Transaction() {
    AllPages();
    if ((record_.info & kInfoFlag) == 0) return;
    if (const auto end = TransactionEndOf(batch_, record_)) {
      for (const Relation& relation : end->dropped) Reshape(EffectKind::kDrop, relation);
    }
  }

  // A map keeps the page that the cut falls in, and redo clears the rest of that page.
  void TruncateMap(const Relation& relation, Fork fork, BlockNumber page, bool cut_inside) {
    if (cut_inside) Add(EffectKind::kRead, relation, fork, page);
    Reshape(EffectKind::kTruncate, relation, fork, page + (cut_inside ? 1 : 0));
  }

  void Truncate(const Relation& relation, BlockNumber size, uint32_t forks) {
    constexpr uint32_t kCutsMain = 0x1;
    constexpr uint32_t kCutsVm = 0x2;
    constexpr uint32_t kCutsFsm = 0x4;
    if ((forks & kCutsFsm) != 0) {
      TruncateMap(relation, Fork::kFsm, FsmLeafOf(size), size % kSlotsPerFsmPage != 0);
    }
    if ((forks & kCutsVm) != 0) {
      TruncateMap(relation, Fork::kVm, size / kHeapBlocksPerVmPage,
                  size % kHeapBlocksPerVmPage != 0);
    }
    Reshape((forks & kCutsMain) != 0 ? EffectKind::kTruncate : EffectKind::kGuard, relation,
            Fork::kMain, size);
  }

  void Storage() {
    constexpr uint8_t kCreate = 0x10;
    constexpr uint8_t kTruncate = 0x20;
    AllPages();
    const std::byte* data = main_data_.data();
    const uint8_t type = record_.info & kRmgrInfoMask;
    if (type == kCreate && Field<uint32_t>(12).value_or(~0U) < std::size(kForks)) {
      Reshape(EffectKind::kCreate, Load<Relation>(data), kForks[Load<uint32_t>(data + 12)]);
    } else if (type == kTruncate && Field<uint32_t>(16)) {
      Truncate(Load<Relation>(data + 4), Load<BlockNumber>(data), Load<uint32_t>(data + 16));
    }
  }

  void Database() {
    constexpr uint8_t kCreateByCopy = 0x00;
    const uint8_t drop = ReleaseOf(batch_.version).drop_database_info;
    AllPages();
    const auto database = Field<Oid>(0);
    if (!database) return;
    const uint8_t type = record_.info & kRmgrInfoMask;
    if (type == kCreateByCopy) Reshape(EffectKind::kCopyDatabase, {.database = *database});
    if (type == drop) Reshape(EffectKind::kDropDatabase, {.database = *database});
  }

  const RecordBatch& batch_;
  const Bytes main_data_;
  Record& record_;
  const std::span<const BlockRef> refs_;
  std::vector<Effect>& effects_;
};

}  // namespace

__attribute__((flatten)) void AddEffects(Record& record, RecordBatch& batch) {
  record.first_effect = static_cast<uint32_t>(batch.effects.size());
  record.reshapes = false;
  Interpreter(record, batch).Run();
  record.effect_count = static_cast<uint32_t>(batch.effects.size()) - record.first_effect;
}

}  // namespace walahead
