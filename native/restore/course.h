// Which segments the server will ask for next. A wrong guess costs only fetches: the server's next
// call sets the course again.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "archive/timeline_history.h"
#include "cluster/data_directory.h"

namespace walahead::restore {

class Course {
 public:
  explicit Course(const DataDirectory& pgdata)
      : wal_path_(pgdata.wal_path()), segment_size_(pgdata.control().segment_size) {}

  // The server keeps the history of the timeline that it aims for in pg_wal.
  void ReadHistories();

  void MoveTo(SegmentId next);
  void Advance();

  SegmentId next() const { return next_; }
  Lsn position() const { return next_.Start(segment_size_); }
  Timeline target() const { return history_.target(); }

  // The names of `count` segments, beginning with the next.
  std::vector<std::string> Names(size_t count) const;

 private:
  const std::string wal_path_;
  const uint32_t segment_size_;
  std::map<Timeline, TimelineHistory, std::greater<>> histories_;
  TimelineHistory history_;
  SegmentId next_;
};

}  // namespace walahead::restore
