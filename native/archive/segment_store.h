// One cluster's WAL along one timeline's history: which file to read for each segment.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "archive/timeline_choice.h"

namespace walahead {

// SourceOptions in wal/source.h explains each field.
struct StoreOptions {
  std::vector<std::string> paths;
  std::optional<Lsn> start;
  Lsn end;
  std::optional<Timeline> timeline;
  bool timeline_is_clusters;
  std::optional<int> assume_version;
  // Null without a restore command.
  std::shared_ptr<FetchedArchive> archive;
  uint32_t segment_size;
  bool tail;
  bool as_restore;
};

struct OpenSegment {
  // Null if there is none.
  std::shared_ptr<InputFile> file;
  uint64_t offset = 0;
  uint64_t length = UINT64_MAX;
  // What to call it in a message.
  std::string name;
  // An ancestor's file may go on past the switch, with records that were abandoned.
  Lsn valid_until = kMaxLsn;
  // With no file: why, and whether one may be on its way.
  std::string absence;
  bool fetching = false;
  // It may rightly stop short: it is marked as partial, or may still be being written.
  bool unfinished = false;
  // Set if there is, or was, a file for it that cannot be read. The WAL does not end at such a one.
  std::optional<Error> unreadable;
};

class SegmentStore {
 public:
  // `cluster` is the data directory that the WAL is for, if there is one.
  SegmentStore(const StoreOptions& options, const DataDirectory* cluster, Task& task);

  const WalFormat& format() const { return format_; }
  // The file that the format came from.
  const std::string& witness() const { return witness_; }
  const TimelineHistory& history() const { return history_; }

  // All that are listed or have been fetched.
  Histories histories() const { return timelines_.AllHistories(); }

  // Whether several threads may call Open at once. They may not while Refresh runs.
  bool concurrent() const { return !restore_ && !listing_.has_stream(); }
  bool as_restore() const { return options_.as_restore; }
  bool fetches() const { return restore_ != nullptr; }

  OpenSegment Open(Lsn segment);

  // The starts of the local segments from `from` on, in order.
  std::vector<Lsn> LocalSegments(Lsn from) const;

  // For a reader that has stopped in `segment`: makes sure that the archive has no more, or else
  // finds a later segment. False if the archive has now given this one after all.
  bool ProveEnd(Lsn segment);
  // The local ones, and the one that ProveEnd has found.
  std::vector<Lsn> SegmentsAfter(Lsn segment) const;
  OpenSegment OpenLater(Lsn segment);

  // The last local segment that follows this one without a gap, or else this one.
  Lsn LastSegment(Lsn from) const;

  // Looks for new files and a newer timeline.
  void Refresh();

 private:
  void Identify(const DataDirectory* cluster, Lsn start);
  void ExpectInArchive(const DataDirectory* cluster, Lsn start);
  Error NoWal(const DataDirectory* cluster) const;
  std::string NameOf(Lsn segment) const;
  std::shared_ptr<InputFile> OpenFile(const SegmentPath& path) const;
  // Each is false if no file begins as this segment should; `result` may still hold the best.
  bool OpenTwin(const SegmentPath& path, Lsn segment, OpenSegment& result) const;
  bool OpenLocal(Lsn segment, OpenSegment& result) const;
  bool OpenRestored(Lsn segment, OpenSegment& result);
  Supply::Request RequestFor(const TimelineHistory& history, Lsn lsn) const;

  const StoreOptions options_;
  Task& task_;
  // Other clusters' files are then passed over.
  const bool has_cluster_;
  WalListing listing_;
  FetchedArchive* const restore_;
  TimelineChoice timelines_;
  WalFormat format_;
  std::string witness_;
  TimelineHistory history_;
  std::optional<Lsn> fetchable_later_;
  // The compressed file of several segments that was opened last, which is part of the way through.
  mutable std::shared_ptr<InputFile> stream_;
};

}  // namespace walahead
