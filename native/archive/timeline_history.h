// A timeline and its ancestors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "archive/segment_file.h"
#include "cluster/segment_name.h"
#include "walahead/base/bytes.h"

namespace walahead {

class TimelineHistory {
 public:
  // A timeline owns the WAL from `begin` up to `end`.
  struct Span {
    Timeline timeline;
    Lsn begin;
    Lsn end;

    bool Covers(Lsn segment, uint32_t segment_size) const {
      return AlignDown(begin, segment_size) <= segment && segment < end;
    }
  };

  // Oldest first. `exact` is false if the spans were guessed from file names.
  explicit TimelineHistory(std::vector<Span> spans = {{1, 0, kMaxLsn}}, bool exact = false)
      : spans_(std::move(spans)), exact_(exact) {}

  static TimelineHistory Read(Timeline timeline, const FilePart& file);

  Timeline target() const { return spans_.back().timeline; }
  const std::vector<Span>& spans() const { return spans_; }

  // Null if the timeline is no ancestor.
  const Span* Find(Timeline timeline) const;

  // The file for the segment that begins at `segment`. One that holds a switch is the new
  // timeline's.
  SegmentId SegmentAt(Lsn segment, uint32_t segment_size) const;

  // Whether the page at `address` may carry this timeline in its header.
  bool Allows(Lsn address, Timeline timeline) const;

 private:
  std::vector<Span> spans_;
  bool exact_;
};

// The latest first.
using Histories = std::map<Timeline, TimelineHistory, std::greater<>>;

// Leaves out a file that cannot be read, which no server can be following either.
Histories ReadHistories(const std::map<Timeline, FilePart>& files);

}  // namespace walahead
