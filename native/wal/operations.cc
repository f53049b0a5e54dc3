#include "wal/operations.h"

#include <algorithm>

#include "wal/rmgr.h"

namespace walahead {
namespace {

// Those of the oldest version. cluster/releases.h has what later ones change.
constexpr Operation kOldestOperations[] = {
    {kRmgrXlog, 0x00, "CHECKPOINT_SHUTDOWN"},
    {kRmgrXlog, 0x10, "CHECKPOINT_ONLINE"},
    {kRmgrXlog, 0x20, "NOOP"},
    {kRmgrXlog, 0x30, "NEXTOID"},
    {kRmgrXlog, 0x40, "SWITCH"},
    {kRmgrXlog, 0x50, "BACKUP_END"},
    {kRmgrXlog, 0x60, "PARAMETER_CHANGE"},
    {kRmgrXlog, 0x70, "RESTORE_POINT"},
    {kRmgrXlog, 0x80, "FPW_CHANGE"},
    {kRmgrXlog, 0x90, "END_OF_RECOVERY"},
    {kRmgrXlog, 0xA0, "FPI_FOR_HINT"},
    {kRmgrXlog, 0xB0, "FPI"},
    {kRmgrXlog, 0xD0, "OVERWRITE_CONTRECORD"},
    {kRmgrTransaction, 0x00, "COMMIT"},
    {kRmgrTransaction, 0x10, "PREPARE"},
    {kRmgrTransaction, 0x20, "ABORT"},
    {kRmgrTransaction, 0x30, "COMMIT_PREPARED"},
    {kRmgrTransaction, 0x40, "ABORT_PREPARED"},
    {kRmgrTransaction, 0x50, "ASSIGNMENT"},
    {kRmgrStorage, 0x10, "CREATE"},
    {kRmgrStorage, 0x20, "TRUNCATE"},
    {kRmgrClog, 0x00, "ZEROPAGE"},
    {kRmgrClog, 0x10, "TRUNCATE"},
    {kRmgrDatabase, 0x00, "CREATE"},
    {kRmgrDatabase, 0x10, "DROP"},
    {kRmgrTablespace, 0x00, "CREATE"},
    {kRmgrTablespace, 0x10, "DROP"},
    {kRmgrMultiXact, 0x00, "ZERO_OFF_PAGE"},
    {kRmgrMultiXact, 0x10, "ZERO_MEM_PAGE"},
    {kRmgrMultiXact, 0x20, "CREATE_ID"},
    {kRmgrMultiXact, 0x30, "TRUNCATE_ID"},
    {kRmgrRelMap, 0x00, "UPDATE"},
    {kRmgrStandby, 0x00, "LOCK"},
    {kRmgrStandby, 0x10, "RUNNING_XACTS"},
    {kRmgrStandby, 0x20, "INVALIDATIONS"},
    {kRmgrHeap2, 0x00, "REWRITE"},
    {kRmgrHeap2, 0x10, "CLEAN"},
    {kRmgrHeap2, 0x20, "FREEZE_PAGE"},
    {kRmgrHeap2, 0x30, "CLEANUP_INFO"},
    {kRmgrHeap2, 0x40, "VISIBLE"},
    {kRmgrHeap2, 0x50, "MULTI_INSERT"},
    {kRmgrHeap2, 0x60, "LOCK_UPDATED"},
    {kRmgrHeap2, 0x70, "NEW_CID"},
    {kRmgrHeap, 0x00, "INSERT"},
    {kRmgrHeap, 0x10, "DELETE"},
    {kRmgrHeap, 0x20, "UPDATE"},
    {kRmgrHeap, 0x30, "TRUNCATE"},
    {kRmgrHeap, 0x40, "HOT_UPDATE"},
    {kRmgrHeap, 0x50, "HEAP_CONFIRM"},
    {kRmgrHeap, 0x60, "LOCK"},
    {kRmgrHeap, 0x70, "INPLACE"},
    {kRmgrBtree, 0x00, "INSERT_LEAF"},
    {kRmgrBtree, 0x10, "INSERT_UPPER"},
    {kRmgrBtree, 0x20, "INSERT_META", 0b100},
    {kRmgrBtree, 0x30, "SPLIT_L", 0b10},
    {kRmgrBtree, 0x40, "SPLIT_R", 0b10},
    {kRmgrBtree, 0x50, "INSERT_POST"},
    {kRmgrBtree, 0x60, "DEDUP"},
    {kRmgrBtree, 0x70, "DELETE"},
    {kRmgrBtree, 0x80, "UNLINK_PAGE", 0b1001},
    {kRmgrBtree, 0x90, "UNLINK_PAGE_META", 0b11001},
    {kRmgrBtree, 0xA0, "NEWROOT", 0b101},
    {kRmgrBtree, 0xB0, "MARK_PAGE_HALFDEAD", 0b1},
    {kRmgrBtree, 0xC0, "VACUUM"},
    {kRmgrBtree, 0xD0, "REUSE_PAGE"},
    {kRmgrBtree, 0xE0, "META_CLEANUP", 0b1},
    {kRmgrHash, 0x00, "INIT_META_PAGE", 0b1},
    {kRmgrHash, 0x10, "INIT_BITMAP_PAGE", 0b1},
    {kRmgrHash, 0x20, "INSERT"},
    {kRmgrHash, 0x30, "ADD_OVFL_PAGE", 0b1001},
    {kRmgrHash, 0x40, "SPLIT_ALLOCATE_PAGE", 0b10},
    {kRmgrHash, 0x50, "SPLIT_PAGE"},
    {kRmgrHash, 0x60, "SPLIT_COMPLETE"},
    {kRmgrHash, 0x70, "MOVE_PAGE_CONTENTS"},
    {kRmgrHash, 0x80, "SQUEEZE_PAGE"},
    {kRmgrHash, 0x90, "DELETE"},
    {kRmgrHash, 0xA0, "SPLIT_CLEANUP"},
    {kRmgrHash, 0xB0, "UPDATE_META_PAGE"},
    {kRmgrHash, 0xC0, "VACUUM_ONE_PAGE"},
    {kRmgrGin, 0x10, "CREATE_PTREE", 0b1},
    {kRmgrGin, 0x20, "INSERT"},
    {kRmgrGin, 0x30, "SPLIT"},
    {kRmgrGin, 0x40, "VACUUM_PAGE"},
    {kRmgrGin, 0x50, "DELETE_PAGE"},
    {kRmgrGin, 0x60, "UPDATE_META_PAGE", 0b1},
    {kRmgrGin, 0x70, "INSERT_LISTPAGE", 0b1},
    {kRmgrGin, 0x80, "DELETE_LISTPAGE", 0xFFFFFFFF},
    {kRmgrGin, 0x90, "VACUUM_DATA_LEAF_PAGE"},
    {kRmgrGist, 0x00, "PAGE_UPDATE"},
    {kRmgrGist, 0x10, "DELETE"},
    {kRmgrGist, 0x20, "PAGE_REUSE"},
    {kRmgrGist, 0x30, "PAGE_SPLIT", 0xFFFFFFFE},
    {kRmgrGist, 0x60, "PAGE_DELETE"},
    {kRmgrGist, 0x70, "ASSIGN_LSN"},
    {kRmgrSequence, 0x00, "LOG", 0b1},
    {kRmgrSpGist, 0x10, "ADD_LEAF"},
    {kRmgrSpGist, 0x20, "MOVE_LEAFS"},
    {kRmgrSpGist, 0x30, "ADD_NODE"},
    {kRmgrSpGist, 0x40, "SPLIT_TUPLE"},
    {kRmgrSpGist, 0x50, "PICKSPLIT"},
    {kRmgrSpGist, 0x60, "VACUUM_LEAF"},
    {kRmgrSpGist, 0x70, "VACUUM_ROOT"},
    {kRmgrSpGist, 0x80, "VACUUM_REDIRECT"},
    {kRmgrBrin, 0x00, "CREATE_INDEX", 0b1},
    {kRmgrBrin, 0x10, "INSERT"},
    {kRmgrBrin, 0x20, "UPDATE"},
    {kRmgrBrin, 0x30, "SAMEPAGE_UPDATE"},
    {kRmgrBrin, 0x40, "REVMAP_EXTEND", 0b10},
    {kRmgrBrin, 0x50, "DESUMMARIZE"},
    {kRmgrCommitTs, 0x00, "ZEROPAGE"},
    {kRmgrCommitTs, 0x10, "TRUNCATE"},
    {kRmgrOrigin, 0x00, "SET"},
    {kRmgrOrigin, 0x10, "DROP"},
    {kRmgrGeneric, 0x00, "Generic"},
    {kRmgrMessage, 0x00, "MESSAGE"},
};

constexpr std::string_view kInitSuffix = "+INIT";

auto OperationsOf(uint8_t rmgr) {
  return std::ranges::equal_range(AllOperations(), rmgr, {}, &Operation::rmgr);
}

bool Applies(const Operation& operation, int version) {
  return operation.since <= version && version <= operation.until;
}

}  // namespace

std::span<const Operation> AllOperations() {
  static const std::vector<Operation> all = [] {
    std::vector<Operation> list(std::begin(kOldestOperations), std::end(kOldestOperations));
    for (const auto& [version, rmgr, info, name] : kOperationChanges) {
      for (Operation& older : list) {
        if (older.rmgr == rmgr && older.info == info)
          older.until = std::min(older.until, version - 1);
      }
      if (!name.empty()) list.push_back({rmgr, info, name, 0, version});
    }
    std::ranges::stable_sort(list, {}, &Operation::rmgr);
    return list;
  }();
  return all;
}

bool HasInitFlag(uint8_t rmgr) {
  return rmgr == kRmgrHeap || rmgr == kRmgrHeap2 || rmgr == kRmgrBrin;
}

std::string OperationName(int version, uint8_t rmgr, uint8_t info) {
  const bool init = HasInitFlag(rmgr) && (info & kInfoFlag) != 0;
  info &= init || rmgr == kRmgrTransaction ? kOperationMask : kRmgrInfoMask;
  for (const Operation& operation : OperationsOf(rmgr)) {
    if (operation.info == info && Applies(operation, version)) {
      return Concat(operation.name, init ? kInitSuffix : "");
    }
  }
  return {};
}

std::optional<Operation> FindOperation(int version, uint8_t rmgr, std::string_view name) {
  std::optional<Operation> found;
  for (const Operation& operation : OperationsOf(rmgr)) {
    if (operation.name == name && (!found || Applies(operation, version))) found = operation;
  }
  return found;
}

}  // namespace walahead
