// A timeline and its ancestors.
#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace walahead {

class TimelineHistory {
 public:
  // A timeline owns the WAL from `begin` up to `end`.
  struct Span {
    Timeline timeline;
    Lsn begin;
    Lsn end;
  };

  // Oldest first. `exact` is false if the spans were guessed from file names.
  explicit TimelineHistory(std::vector<Span> spans = {{1, 0, kMaxLsn}}, bool exact = false)
      : spans_(std::move(spans)), exact_(exact) {}

  static TimelineHistory Read(Timeline timeline, const std::string& path);

  Timeline target() const { return spans_.back().timeline; }
  const std::vector<Span>& spans() const { return spans_; }

  // Null if the timeline is no ancestor.
  const Span* Find(Timeline timeline) const;

  // Whether the page at `address` may carry this timeline in its header.
  bool Allows(Lsn address, Timeline timeline) const;

 private:
  std::vector<Span> spans_;
  bool exact_;
};

}  // namespace walahead
