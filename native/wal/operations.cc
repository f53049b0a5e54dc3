#include "wal/operations.h"

#include <algorithm>

#include "wal/rmgr.h"

namespace walahead {
namespace {

enum : uint8_t {
  kClog = 3,
  kTablespace = 5,
  kMultiXact = 6,
  kRelMap = 7,
  kStandby = 8,
  kBtree = 11,
  kHash = 12,
  kGin = 13,
  kGist = 14,
  kSequence = 15,
  kSpGist = 16,
  kBrin = 17,
  kCommitTs = 18,
  kOrigin = 19,
  kGeneric = 20,
  kMessage = 21,
};

// In order of resource manager.
constexpr Operation kOperations[] = {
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
    {kRmgrXlog, 0xE0, "CHECKPOINT_REDO", 0, 17},
    {kRmgrTransaction, 0x00, "COMMIT"},
    {kRmgrTransaction, 0x10, "PREPARE"},
    {kRmgrTransaction, 0x20, "ABORT"},
    {kRmgrTransaction, 0x30, "COMMIT_PREPARED"},
    {kRmgrTransaction, 0x40, "ABORT_PREPARED"},
    {kRmgrTransaction, 0x50, "ASSIGNMENT"},
    {kRmgrTransaction, 0x60, "INVALIDATION", 0, 14},
    {kRmgrStorage, 0x10, "CREATE"},
    {kRmgrStorage, 0x20, "TRUNCATE"},
    {kClog, 0x00, "ZEROPAGE"},
    {kClog, 0x10, "TRUNCATE"},
    {kRmgrDatabase, 0x00, "CREATE", 0, 13, 14},
    {kRmgrDatabase, 0x10, "DROP", 0, 13, 14},
    {kRmgrDatabase, 0x00, "CREATE_FILE_COPY", 0, 15},
    {kRmgrDatabase, 0x10, "CREATE_WAL_LOG", 0, 15},
    {kRmgrDatabase, 0x20, "DROP", 0, 15},
    {kTablespace, 0x00, "CREATE"},
    {kTablespace, 0x10, "DROP"},
    {kMultiXact, 0x00, "ZERO_OFF_PAGE"},
    {kMultiXact, 0x10, "ZERO_MEM_PAGE"},
    {kMultiXact, 0x20, "CREATE_ID"},
    {kMultiXact, 0x30, "TRUNCATE_ID"},
    {kRelMap, 0x00, "UPDATE"},
    {kStandby, 0x00, "LOCK"},
    {kStandby, 0x10, "RUNNING_XACTS"},
    {kStandby, 0x20, "INVALIDATIONS"},
    {kRmgrHeap2, 0x00, "REWRITE"},
    {kRmgrHeap2, 0x10, "CLEAN", 0, 13, 13},
    {kRmgrHeap2, 0x20, "FREEZE_PAGE", 0, 13, 13},
    {kRmgrHeap2, 0x30, "CLEANUP_INFO", 0, 13, 13},
    {kRmgrHeap2, 0x10, "PRUNE", 0, 14, 16},
    {kRmgrHeap2, 0x20, "VACUUM", 0, 14, 16},
    {kRmgrHeap2, 0x30, "FREEZE_PAGE", 0, 14, 16},
    {kRmgrHeap2, 0x10, "PRUNE_ON_ACCESS", 0, 17},
    {kRmgrHeap2, 0x20, "PRUNE_VACUUM_SCAN", 0, 17},
    {kRmgrHeap2, 0x30, "PRUNE_VACUUM_CLEANUP", 0, 17},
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
    {kBtree, 0x00, "INSERT_LEAF"},
    {kBtree, 0x10, "INSERT_UPPER"},
    {kBtree, 0x20, "INSERT_META", 0b100},
    {kBtree, 0x30, "SPLIT_L", 0b10},
    {kBtree, 0x40, "SPLIT_R", 0b10},
    {kBtree, 0x50, "INSERT_POST"},
    {kBtree, 0x60, "DEDUP"},
    {kBtree, 0x70, "DELETE"},
    {kBtree, 0x80, "UNLINK_PAGE", 0b1001},
    {kBtree, 0x90, "UNLINK_PAGE_META", 0b11001},
    {kBtree, 0xA0, "NEWROOT", 0b101},
    {kBtree, 0xB0, "MARK_PAGE_HALFDEAD", 0b1},
    {kBtree, 0xC0, "VACUUM"},
    {kBtree, 0xD0, "REUSE_PAGE"},
    {kBtree, 0xE0, "META_CLEANUP", 0b1},
    {kHash, 0x00, "INIT_META_PAGE", 0b1},
    {kHash, 0x10, "INIT_BITMAP_PAGE", 0b1},
    {kHash, 0x20, "INSERT"},
    {kHash, 0x30, "ADD_OVFL_PAGE", 0b1001},
    {kHash, 0x40, "SPLIT_ALLOCATE_PAGE", 0b10},
    {kHash, 0x50, "SPLIT_PAGE"},
    {kHash, 0x60, "SPLIT_COMPLETE"},
    {kHash, 0x70, "MOVE_PAGE_CONTENTS"},
    {kHash, 0x80, "SQUEEZE_PAGE"},
    {kHash, 0x90, "DELETE"},
    {kHash, 0xA0, "SPLIT_CLEANUP"},
    {kHash, 0xB0, "UPDATE_META_PAGE"},
    {kHash, 0xC0, "VACUUM_ONE_PAGE"},
    {kGin, 0x10, "CREATE_PTREE", 0b1},
    {kGin, 0x20, "INSERT"},
    {kGin, 0x30, "SPLIT"},
    {kGin, 0x40, "VACUUM_PAGE"},
    {kGin, 0x50, "DELETE_PAGE"},
    {kGin, 0x60, "UPDATE_META_PAGE", 0b1},
    {kGin, 0x70, "INSERT_LISTPAGE", 0b1},
    {kGin, 0x80, "DELETE_LISTPAGE", 0xFFFFFFFF},
    {kGin, 0x90, "VACUUM_DATA_LEAF_PAGE"},
    {kGist, 0x00, "PAGE_UPDATE"},
    {kGist, 0x10, "DELETE"},
    {kGist, 0x20, "PAGE_REUSE"},
    {kGist, 0x30, "PAGE_SPLIT", 0xFFFFFFFE},
    {kGist, 0x60, "PAGE_DELETE"},
    {kGist, 0x70, "ASSIGN_LSN"},
    {kSequence, 0x00, "LOG", 0b1},
    {kSpGist, 0x10, "ADD_LEAF"},
    {kSpGist, 0x20, "MOVE_LEAFS"},
    {kSpGist, 0x30, "ADD_NODE"},
    {kSpGist, 0x40, "SPLIT_TUPLE"},
    {kSpGist, 0x50, "PICKSPLIT"},
    {kSpGist, 0x60, "VACUUM_LEAF"},
    {kSpGist, 0x70, "VACUUM_ROOT"},
    {kSpGist, 0x80, "VACUUM_REDIRECT"},
    {kBrin, 0x00, "CREATE_INDEX", 0b1},
    {kBrin, 0x10, "INSERT"},
    {kBrin, 0x20, "UPDATE"},
    {kBrin, 0x30, "SAMEPAGE_UPDATE"},
    {kBrin, 0x40, "REVMAP_EXTEND", 0b10},
    {kBrin, 0x50, "DESUMMARIZE"},
    {kCommitTs, 0x00, "ZEROPAGE"},
    {kCommitTs, 0x10, "TRUNCATE"},
    {kOrigin, 0x00, "SET"},
    {kOrigin, 0x10, "DROP"},
    {kGeneric, 0x00, "Generic"},
    {kMessage, 0x00, "MESSAGE"},
};

constexpr uint8_t kFlagBit = 0x80;
constexpr std::string_view kInitSuffix = "+INIT";

auto OperationsOf(uint8_t rmgr) {
  return std::ranges::equal_range(kOperations, rmgr, {}, &Operation::rmgr);
}

bool Applies(const Operation& operation, int version) {
  return operation.since <= version && version <= operation.until;
}

}  // namespace

std::span<const Operation> AllOperations() { return kOperations; }

bool HasInitFlag(uint8_t rmgr) { return rmgr == kRmgrHeap || rmgr == kRmgrHeap2 || rmgr == kBrin; }

std::string OperationName(int version, uint8_t rmgr, uint8_t info) {
  const bool init = HasInitFlag(rmgr) && (info & kFlagBit) != 0;
  info &= init || rmgr == kRmgrTransaction ? kRmgrInfoMask & ~kFlagBit : kRmgrInfoMask;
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
