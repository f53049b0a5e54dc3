// Where the server is in its WAL, going by its calls, and which segments it will ask for next.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "archive/timeline_history.h"
#include "cluster/data_directory.h"

namespace walahead::restore {

class SegmentSequence {
 public:
  // `wanted` is recovery_target_timeline, unless that is the latest.
  SegmentSequence(const DataDirectory& pgdata, std::optional<Timeline> wanted);

  // Call it for each file that the server asks for.
  void Follow(const std::string& name);

  // The segment that it asked for last, and the one that it has read before that.
  const std::optional<SegmentId>& asked() const { return asked_; }
  const std::optional<SegmentId>& before() const { return before_; }
  // A timeline with no first segment has none at all, though the server goes on asking for each.
  bool IsOnEmptyTimeline() const;

  Lsn position() const { return segment_.Start(segment_size_); }
  Timeline target() const { return history_.target(); }

  // Of the segment that many after the present one.
  std::string NameAt(size_t distance) const;

 private:
  void ReadHistories();
  void MoveTo(SegmentId segment);

  const std::optional<Timeline> wanted_;
  const std::string wal_path_;
  const uint32_t segment_size_;
  Histories histories_;
  TimelineHistory history_;
  SegmentId segment_;
  bool histories_stale_ = true;
  std::optional<SegmentId> asked_;
  std::optional<SegmentId> before_;
  // The timeline that it has turned back to, having found nothing on a later one.
  std::optional<Timeline> fell_back_to_;
};

}  // namespace walahead::restore
