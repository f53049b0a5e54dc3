// One cluster's WAL along one timeline's history: which file to read for each segment.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "archive/timeline_history.h"
#include "archive/wal_listing.h"
#include "base/input_file.h"
#include "cluster/data_directory.h"
#include "cluster/wal_layout.h"
#include "fetch/fetched_archive.h"

namespace walahead {

// SourceOptions in wal/source.h explains each field.
struct StoreOptions {
  std::vector<std::string> paths;
  std::optional<Lsn> start;
  Lsn end;
  std::optional<Timeline> timeline;
  std::optional<int> assume_version;
  // Null without a restore command.
  std::shared_ptr<FetchedArchive> archive;
  unsigned restore_jobs;
  uint32_t segment_size;
  bool tail;
};

struct OpenSegment {
  // Empty if there is none.
  std::optional<InputFile> file;
  uint64_t offset = 0;
  // What to call it in a message.
  std::string name;
  // An ancestor's file may go on past the switch, with records that were abandoned.
  Lsn valid_until = kMaxLsn;
  // With no file: why, and whether one may be on its way.
  std::string absence;
  bool fetching = false;
};

class SegmentStore {
 public:
  // `cluster` is a data directory among the paths, if there is one.
  SegmentStore(const StoreOptions& options, const DataDirectory* cluster, Task& task);

  const WalFormat& format() const { return format_; }
  // The file that the format came from.
  const std::string& witness() const { return witness_; }
  const TimelineHistory& history() const { return history_; }

  // Whether several threads may call Open at once. They may not while Refresh runs.
  bool concurrent() const { return !restore_; }

  OpenSegment Open(Lsn segment);

  // The starts of the local segments from `from` on, in order.
  std::vector<Lsn> LocalSegments(Lsn from) const;
  // The same, and those that have been fetched ahead.
  std::vector<Lsn> SegmentsAfter(Lsn segment) const;

  // The last local segment that follows this one without a gap, or else this one.
  Lsn LastSegment(Lsn segment) const;

  // Looks for new files and a newer timeline.
  void Refresh();

 private:
  void Identify(const DataDirectory* cluster, Lsn start);
  std::optional<std::string> FindHistory(Timeline timeline);
  TimelineHistory GuessHistory(Timeline target) const;
  void ChooseTimeline();
  std::string NameOf(Lsn segment) const;
  // False if no file begins as this segment should; `result` may still hold the best of them.
  bool OpenLocal(Lsn segment, OpenSegment& result) const;
  bool OpenRestored(Lsn segment, OpenSegment& result);

  const StoreOptions options_;
  Task& task_;
  WalListing listing_;
  FetchedArchive* const restore_;
  // A data directory's own timeline, which the chosen one must descend from.
  std::optional<DataDirectory::RedoPoint> origin_;
  WalFormat format_;
  std::string witness_;
  TimelineHistory history_;
};

}  // namespace walahead
