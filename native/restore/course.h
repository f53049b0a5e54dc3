// Which segments the server will ask for next. A wrong guess costs only fetches: the server's next
// call sets the course again.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "archive/timeline_history.h"
#include "cluster/data_directory.h"

namespace walahead::restore {

class Course {
 public:
  // `wanted` is recovery_target_timeline, unless that is the latest.
  Course(const DataDirectory& pgdata, std::optional<Timeline> wanted)
      : wanted_(wanted),
        wal_path_(pgdata.wal_path()),
        segment_size_(pgdata.control().segment_size) {
    const DataDirectory::RedoPoint redo = pgdata.redo_point();
    MoveTo(SegmentId::At(redo.timeline, redo.lsn, segment_size_));
  }

  // The server keeps the history of the timeline that it aims for in pg_wal.
  void ReadHistories();

  void MoveTo(SegmentId segment);

  Lsn position() const { return segment_.Start(segment_size_); }
  Timeline target() const { return history_.target(); }

  // Of the segment that many after the present one.
  std::string NameAt(size_t distance) const;

 private:
  const std::optional<Timeline> wanted_;
  const std::string wal_path_;
  const uint32_t segment_size_;
  std::map<Timeline, TimelineHistory, std::greater<>> histories_;
  TimelineHistory history_;
  SegmentId segment_;
};

}  // namespace walahead::restore
