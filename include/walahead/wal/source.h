// The one way to read WAL, in whatever form it is kept.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "walahead/base/task.h"
#include "walahead/wal/record.h"
#include "walahead/wal/recovery_target.h"

namespace walahead {

class FetchedArchive;
struct Landmarks;

// How much of each record a consumer needs. Each level includes those before it.
enum class Detail {
  // With the effects of only those records that name no page.
  kReferences,
  kEffects,
  // Decoding threads also expand compressed images, as far as a batch has room.
  kImages,
};

// A text file as lib/wal/text has parsed it.
struct ParsedText {
  // The file that holds its records.
  std::string spool;
  int version = 0;
  // What was wrong with the text after those records, if anything.
  std::string failure;
};

struct SourceOptions {
  // Data directories, WAL folders, archives and segment files; or one trace or text file.
  std::vector<std::string> paths;
  // Reading starts at the first record at or after `start`, and takes those that end by `end`.
  std::optional<Lsn> start;
  Lsn end = kMaxLsn;
  // Reading starts no sooner than after the last transaction that ended before this time, in
  // microseconds since 1970.
  std::optional<uint64_t> since;
  // `end` or `target` only caps what is read, so WAL that stops before it is no news.
  bool is_sample = false;
  // A range with no record in it is no error.
  bool allows_empty_range = false;
  // With no `start`, a cluster that is no backup is read from as far back as its WAL reaches
  // without a gap. `since` then goes no further than its redo point.
  bool looks_back = false;
  // The caller looks into the records' data, so a trace or text will not do.
  bool needs_data = false;
  // Reading also ends here. Traces and text do not show a target, and go on.
  std::optional<RecoveryTarget> target;
  std::optional<Timeline> timeline;
  // The cluster has chosen it and not the user, who is then told of later ones.
  bool timeline_is_clusters = false;
  // The cluster that the WAL is for, which gives the relation sizes, the start and the timeline. By
  // default, a data directory in `paths`.
  std::string pgdata;
  // Reads a development build as this version.
  std::optional<int> assume_version;
  std::string restore_command;
  // Set if that is a cluster's own command, which then runs as its server would run it.
  std::string restore_pgdata;
  // How many restore commands may run at once.
  unsigned restore_jobs = 4;
  // For a restore command with no local file to tell it.
  uint32_t segment_size = uint32_t{16} << 20;

  Detail detail = Detail::kEffects;
  // Threads that share the reading and decoding with the caller. With 0, Next does it all.
  unsigned threads = 0;
  // They stand aside while others want their cores. Linux would otherwise make the caller share its
  // own, and one with much work of its own then loses more than they give.
  bool spare_cores_only = false;
  // Those threads call this to give the batches that they decode a digest.
  std::function<std::unique_ptr<Digest>()> make_digest;
  // Takes a bad or missing stretch as WAL that has not arrived yet, instead of as an error.
  bool tail = false;
  // With `tail`: what has not arrived after some seconds, while later WAL has, is an error after
  // all.
  bool follows = false;
  // Takes only the files that a restore would, from the first of `paths` that has each, and refuses
  // one that is not a whole segment.
  bool as_restore = false;
  // Stands in for `restore_command`, for sources that follow each other and share what is fetched.
  std::shared_ptr<FetchedArchive> archive;
  // If set, it is filled in. Traces and text have none.
  std::shared_ptr<Landmarks> landmarks;
  // Read in place of the one path, which is text.
  std::optional<ParsedText> text;

  // `pgdata`, or else a data directory in `paths`. Empty if there is neither.
  std::string cluster() const;

  bool needs_segments() const { return needs_data || since || follows; }
  bool may_be_empty() const {
    return allows_empty_range && (start || since || target || end != kMaxLsn);
  }

  // `paths` and `pgdata`: all that is named to be read.
  std::vector<std::string> inputs() const {
    std::vector<std::string> all = paths;
    if (!pgdata.empty()) all.push_back(pgdata);
    return all;
  }
};

// A fork's size in blocks before recovery, or nothing if it has no file.
using SizeLookup = std::function<std::optional<BlockNumber>(const RelationFork&)>;

struct SourceInfo {
  int version = 0;
  // 0 where the input does not say.
  uint32_t segment_size = 0;
  uint64_t system_id = 0;
  // Where reading starts, and a guess at where it will end (0 if there is none), for progress.
  Lsn start = 0;
  Lsn expected_end = 0;
  // Empty if relation sizes are unknown.
  SizeLookup sizes;

  uint32_t usual_segment_size() const { return segment_size != 0 ? segment_size : 16U << 20; }
};

enum class EndReason {
  // The requested end was reached.
  kRangeEnd,
  // A trace or a text file has no more records.
  kEndOfInput,
  // The next segment is not there.
  kNoSegment,
  // The last file is shorter than a segment.
  kShortFile,
  // Nothing has been written here yet.
  kZeros,
  // What follows is left from the file's earlier use.
  kRecycled,
  // The last record is incomplete or invalid.
  kTorn,
};

// "range-end", "end-of-input", "no-segment", "short-file", "zeros", "recycled" or "torn"
std::string_view EndReasonName(EndReason reason);

struct EndOfWal {
  EndReason reason = EndReason::kEndOfInput;
  // The end of the last good record.
  Lsn lsn = 0;
  // Where and why, as part of a sentence.
  std::string detail;
  // When tailing: a restore command is still fetching the next segment.
  bool fetching = false;
};

// For one thread at a time. The task that it was opened with must outlive it.
class RecordSource {
 public:
  RecordSource() = default;
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;
  virtual ~RecordSource() = default;

  virtual const SourceInfo& info() const = 0;

  // The next records, never none; null at the end. Damage is thrown after the records before it.
  virtual BatchPtr Next() = 0;

  // Why Next returned null.
  virtual const EndOfWal& end() const = 0;

  // After the end, looks for more WAL and a newer timeline, so that Next may go on.
  virtual void Resume() {}

  // For OpenSource, which knows where else sizes may come from.
  virtual void set_sizes(SizeLookup /*sizes*/) {}

  virtual PipelineTimes pipeline_times() const { return {}; }
};

// The archive behind the options' restore command, or null if they have none.
std::shared_ptr<FetchedArchive> ArchiveFor(const SourceOptions& options, Task& task);

std::unique_ptr<RecordSource> OpenSource(const SourceOptions& options, Task& task);

// As many decoding threads as are worth having for a consumer that does little itself.
unsigned DefaultDecodeThreads();

// Passes every batch to `consume`, reporting progress as `phase` and stopping if cancelled.
void ForEachBatch(RecordSource& source, Task& task, std::string phase,
                  const std::function<void(const BatchPtr&)>& consume);

}  // namespace walahead
