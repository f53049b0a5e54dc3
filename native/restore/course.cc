#include "restore/course.h"

#include "archive/wal_listing.h"

namespace walahead::restore {

void Course::ReadHistories() {
  Task task;
  const WalListing listing({wal_path_}, std::nullopt, task);
  histories_.clear();
  for (const auto& [timeline, file] : listing.histories()) {
    if (wanted_ && timeline != *wanted_) continue;
    try {
      histories_.emplace(timeline, TimelineHistory::Read(timeline, file));
    } catch (const Error&) {
      // The server cannot be following it either.
    }
  }
}

void Course::MoveTo(SegmentId segment) {
  segment_ = segment;
  history_ = TimelineHistory({{segment.timeline, 0, kMaxLsn}});
  for (const auto& [timeline, history] : histories_) {
    const TimelineHistory::Span* span = history.Find(segment.timeline);
    if (span == nullptr || !span->Covers(position(), segment_size_)) continue;
    history_ = history;
    return;
  }
}

std::string Course::NameAt(size_t distance) const {
  return history_.SegmentAt(position() + distance * segment_size_, segment_size_).Name();
}

}  // namespace walahead::restore
