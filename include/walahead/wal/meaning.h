// What a record says besides its pages. Each function gives nothing for any other kind of record.
// Times are in microseconds since 1970.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walahead/wal/record.h"

namespace walahead {

// As pg_waldump spells them: "Heap2" or "custom128"; "INSERT+INIT", or empty if it has no name.
std::string RmgrName(uint8_t rmgr);
std::string OperationName(int version, uint8_t rmgr, uint8_t info);

// A commit or an abort.
struct TransactionEnd {
  bool committed = false;
  bool prepared = false;
  // That of a prepared transaction is not the record's own.
  uint32_t xid = 0;
  // A trace has neither this nor the subtransactions, and text may lack them.
  std::optional<int64_t> time;
  // Set if it changed a catalog.
  Oid database = 0;
  // Those that were rolled back earlier are not among them.
  std::vector<uint32_t> subxids;
  std::vector<Relation> dropped;
};

std::optional<TransactionEnd> TransactionEndOf(const RecordBatch& batch, const Record& record);

struct FileChange {
  RelationFork file;
  // What a truncation leaves of the relation. Nothing if the file is created.
  std::optional<BlockNumber> blocks;
};

std::optional<FileChange> FileChangeOf(const RecordBatch& batch, const Record& record);

struct RestorePoint {
  std::string name;
  std::optional<int64_t> time;
};

std::optional<RestorePoint> RestorePointOf(const RecordBatch& batch, const Record& record);

}  // namespace walahead
