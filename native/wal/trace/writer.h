#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "wal/trace/format.h"
#include "walahead/base/file.h"
#include "walahead/base/flat_map.h"
#include "walahead/wal/source.h"

namespace walahead {

// Writes records to an empty file, which is a trace only once Finish has returned.
class TraceWriter {
 public:
  TraceWriter(const File& file, SourceInfo source);

  // The batch must have been read with Detail::kEffects.
  void Add(const RecordBatch& batch);

  // Looks up the sizes of the relations that were touched, and returns the file's length.
  uint64_t Finish(Task& task);

  uint64_t records() const { return header_.records; }

 private:
  void Put(trace::Column column, uint64_t value);
  void PutSigned(trace::Column column, int64_t value);
  void PutRelation(const Relation& relation);
  void PutPage(const Relation& relation, Fork fork, BlockNumber block);
  void PutRef(const BlockRef& ref);
  void PutEffect(const Effect& effect, std::span<const BlockRef> refs);
  void PutRecord(const Record& record, const RecordBatch& batch);
  void FlushFrame();

  const File& file_;
  const SourceInfo source_;
  trace::FileHeader header_;
  uint64_t offset_ = sizeof header_;
  std::set<Relation> touched_;

  // The frame in the making. Each frame stands alone.
  std::array<std::vector<uint8_t>, trace::kColumnCount> columns_;
  uint32_t count_ = 0;
  Lsn last_end_ = 0;
  uint32_t last_xid_ = 0;
  FlatMap<RelationFork, uint32_t> fork_numbers_;
  std::vector<BlockNumber> last_blocks_;
};

}  // namespace walahead
