// Records from binary WAL: joins the chunks, and tells the end of WAL from damage.
#pragma once

#include <optional>

#include "archive/segment_store.h"
#include "base/clock.h"
#include "cluster/data_directory.h"
#include "wal/chunk_stream.h"
#include "walahead/wal/source.h"

namespace walahead {

class WalReader final : public RecordSource {
 public:
  // `cluster` is the data directory that the WAL is for, if there is one.
  WalReader(const SourceOptions& options, const DataDirectory* cluster, Task& task);

  const SourceInfo& info() const override { return info_; }
  BatchPtr Next() override;
  const EndOfWal& end() const override { return end_; }
  void Resume() override;
  PipelineTimes pipeline_times() const override { return chunks_.times(); }

  // Goes on from the first record at or after `lsn`, which may lie before the present one.
  void SkipTo(Lsn lsn);
  // The start of the last local segment that follows the one with `lsn` without a gap.
  Lsn LastSegment(Lsn lsn) { return store_.LastSegment(AlignDown(lsn, info_.segment_size)); }

  Timeline timeline() const { return store_.history().target(); }
  std::vector<Lsn> LocalSegments(Lsn from) const { return store_.LocalSegments(from); }

  // Where reading last went wrong, and whether that was for a file which is no whole segment.
  Lsn failed_at() const { return failed_at_; }
  const std::string& failed_in() const { return failed_in_; }
  bool has_refused_file() const { return has_refused_file_; }
  // With `as_restore`, throws unless the segment with `lsn` is whole or absent.
  void RequireWholeSegment(Lsn lsn) { ChunkAt(AlignUp(lsn + 1, info_.segment_size) - 1); }

  // Of the segment with `lsn`.
  bool IsCompressed(Lsn lsn);

  void set_sizes(SizeLookup sizes) override { info_.sizes = std::move(sizes); }

 private:
  // Where reading failed, and in which file.
  struct Failure {
    Fault fault;
    Lsn lsn;
    std::string file;
  };

  struct LaterWal {
    Lsn page;
    Lsn record;
  };

  Lsn FirstLsn(const DataDirectory* cluster, const std::vector<Lsn>& segments) const;
  Chunk& ChunkAt(Lsn lsn);
  Lsn NextRecordLsn() const;
  // These three set failure_ if they give nothing.
  bool Seek();
  std::shared_ptr<RecordBatch> ReadRecords();
  std::shared_ptr<RecordBatch> AssembleRecord();
  std::nullptr_t Fail(const Chunk& chunk, Lsn lsn, Fault fault);
  std::nullptr_t FailRecord(const Chunk& chunk, Lsn lsn, const char* problem);

  void KeepRange(RecordBatch& batch);
  bool IsOverdue();
  void Conclude(const Failure& failure);
  void Finish(EndReason reason, std::string detail, bool fetching = false);
  std::optional<LaterWal> FindLaterWal(Lsn after, std::optional<Error>& unreadable);

  const SourceOptions options_;
  Task& task_;
  SegmentStore store_;
  ChunkStream chunks_;
  BatchPool assembly_pool_;
  SourceInfo info_;

  // The end of the last record read, and its start (0 if unknown). While seeking, a page boundary.
  Lsn position_ = 0;
  Lsn previous_ = 0;
  bool seeking_ = true;
  bool delivered_ = false;
  bool has_switched_ = false;
  std::optional<Failure> failure_;
  Lsn failed_at_ = 0;
  std::string failed_in_;
  bool has_refused_file_ = false;
  // When a follower last got a record, or looked for later WAL, in MonotonicSeconds.
  double waits_since_ = MonotonicSeconds();
  // Where a failure with valid WAL after it has had its second try.
  std::optional<Lsn> retried_at_;
  // Where a listed file was found gone, which a fresh listing no longer shows.
  std::optional<std::pair<Lsn, Error>> vanished_;
  bool ended_ = false;
  EndOfWal end_;
};

}  // namespace walahead
