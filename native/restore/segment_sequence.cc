#include "restore/segment_sequence.h"

#include "archive/wal_listing.h"

namespace walahead::restore {

SegmentSequence::SegmentSequence(const DataDirectory& pgdata, std::optional<Timeline> wanted)
    : wanted_(wanted), wal_path_(pgdata.wal_path()), segment_size_(pgdata.control().segment_size) {
  const DataDirectory::RedoPoint redo = pgdata.redo_point();
  MoveTo(SegmentId::At(redo.timeline, redo.lsn, segment_size_));
}

void SegmentSequence::Follow(const std::string& name) {
  const std::optional<SegmentId> segment = SegmentId::Parse(name);
  if (!segment) return void(histories_stale_ = true);
  // A standby may also have been sent a history over its stream.
  if (std::exchange(histories_stale_, false) || name != NameAt(1)) ReadHistories();
  const Lsn start = segment->Start(segment_size_);
  if (!asked_ || start != position()) {
    before_ = start == position() + segment_size_ ? asked_ : std::nullopt;
  } else if (segment->timeline < asked_->timeline) {
    fell_back_to_ = segment->timeline;
  }
  asked_ = segment;
  MoveTo(*segment);
}

bool SegmentSequence::IsOnEmptyTimeline() const {
  return before_ && fell_back_to_ == before_->timeline && asked_->timeline > before_->timeline;
}

// The server keeps the history of the timeline that it aims for in pg_wal.
void SegmentSequence::ReadHistories() {
  Task task;
  const WalListing listing({wal_path_}, std::nullopt, task);
  histories_ = walahead::ReadHistories(listing.histories());
  std::erase_if(histories_, [this](const auto& each) { return wanted_ && each.first != *wanted_; });
}

void SegmentSequence::MoveTo(SegmentId segment) {
  segment_ = segment;
  history_ = TimelineHistory({{segment.timeline, 0, kMaxLsn}});
  for (const auto& [timeline, history] : histories_) {
    const TimelineHistory::Span* span = history.Find(segment.timeline);
    if (span == nullptr || !span->Covers(position(), segment_size_)) continue;
    history_ = history;
    return;
  }
}

std::string SegmentSequence::NameAt(size_t distance) const {
  return history_.SegmentAt(position() + distance * segment_size_, segment_size_).Name();
}

}  // namespace walahead::restore
