#include "restore/course.h"

#include "archive/wal_listing.h"

namespace walahead::restore {

void Course::ReadHistories() {
  Task task;
  const WalListing listing({wal_path_}, std::nullopt, task);
  histories_.clear();
  for (const auto& [timeline, file] : listing.histories()) {
    try {
      histories_.emplace(timeline, TimelineHistory::Read(timeline, file));
    } catch (const Error&) {
      // The server cannot be following it either.
    }
  }
}

void Course::MoveTo(SegmentId next) {
  next_ = next;
  history_ = TimelineHistory({{next.timeline, 0, kMaxLsn}});
  for (const auto& [timeline, history] : histories_) {
    const TimelineHistory::Span* span = history.Find(next.timeline);
    if (span == nullptr || !span->Covers(position(), segment_size_)) continue;
    history_ = history;
    return;
  }
}

void Course::Advance() { next_ = history_.SegmentAt(position() + segment_size_, segment_size_); }

std::vector<std::string> Course::Names(size_t count) const {
  std::vector<std::string> names;
  for (Lsn at = position(); names.size() < count; at += segment_size_) {
    names.push_back((names.empty() ? next_ : history_.SegmentAt(at, segment_size_)).Name());
  }
  return names;
}

}  // namespace walahead::restore
