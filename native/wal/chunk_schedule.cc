#include "wal/chunk_schedule.h"

#include <algorithm>

namespace walahead {
namespace {

// How far ahead of the reader chunks are made, for each thread: enough to ride out uneven work.
constexpr uint32_t kPlainLead = 8 * kChunkSize;
// In compressed WAL each thread needs room for a segment, up to this size. Larger segments do not
// fit side by side, so a helper expands the one that is being read.
constexpr uint32_t kLargestLead = 64 * kChunkSize;

}  // namespace

ChunkSchedule::ChunkSchedule(uint32_t segment_size, unsigned helpers)
    : segment_size_(segment_size),
      plain_reach_(Lsn{helpers + 1} * kPlainLead),
      compressed_reach_(segment_size > kLargestLead
                            ? plain_reach_
                            : Lsn{helpers + 1} * std::max(segment_size, kPlainLead)) {}

void ChunkSchedule::MoveTo(Lsn lsn) {
  position_ = AlignDown(lsn, kWalPageSize);
  while (!segments_.empty() && segments_.front()->end <= position_) segments_.pop_front();
  if (segments_.empty()) {
    segments_.push_back(std::make_shared<Segment>(
        Segment{position_, AlignDown(position_, segment_size_) + segment_size_}));
  }
  segments_.front()->next = std::max(segments_.front()->next, position_);
}

std::optional<ChunkSchedule::Claim> ChunkSchedule::ClaimNext(Role role) {
  // A segment that is not open yet is taken to be like the one before it.
  bool compressed = false;
  for (size_t i = 0;; ++i) {
    if (i == segments_.size()) {
      const Lsn start = segments_.back()->end;
      segments_.push_back(std::make_shared<Segment>(Segment{start, start + segment_size_}));
    }
    Segment& segment = *segments_[i];
    if (segment.opened) compressed = segment.compressed();
    if (segment.next >= position_ + (compressed ? compressed_reach_ : plain_reach_))
      return std::nullopt;
    const bool is_readers = i == 0 && compressed && segment_size_ <= kLargestLead;
    if (segment.held || segment.next == segment.end || (is_readers && role == Role::kHelper))
      continue;
    segment.held = compressed || !segment.opened;
    const Lsn start = std::exchange(segment.next, ChunkEnd(segment.next));
    return Claim{segments_[i], start, segment.next};
  }
}

std::optional<ChunkSchedule::Claim> ChunkSchedule::ClaimAgain() const {
  const Segment& segment = *segments_.front();
  if (!segment.opened || segment.compressed()) return std::nullopt;
  return Claim{segments_.front(), position_, ChunkEnd(position_)};
}

}  // namespace walahead
