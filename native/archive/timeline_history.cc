#include "archive/timeline_history.h"

#include <algorithm>
#include <sstream>

#include "base/input_file.h"
#include "walahead/base/error.h"

namespace walahead {

TimelineHistory TimelineHistory::Read(Timeline timeline, const FilePart& file) {
  // Room for some ten thousand promotions.
  constexpr size_t kMaxBytes = size_t{1} << 20;
  std::string text(std::min<uint64_t>(kMaxBytes, file.length), '\0');
  InputFile input(File::Open(file.path));
  const auto foreign = Foreign(input, file.offset, file.Name());
  if (foreign && foreign->code() == ErrorCode::kMissingCodec) throw Error(*foreign);
  text.resize(input.ReadAt(file.offset, std::as_writable_bytes(std::span(text))));

  std::vector<Span> spans;
  std::istringstream lines(text);
  Lsn begin = 0;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    std::string first;
    std::string second;
    std::istringstream(line) >> first >> second;
    if (first.empty() || first[0] == '#') continue;
    const auto ancestor = ParseInteger<Timeline>(first);
    const auto end = ParseLsn(second);
    if (!ancestor || !end || *ancestor >= timeline ||
        (!spans.empty() && *ancestor <= spans.back().timeline)) {
      throw Error(
          ErrorCode::kBadInput, file.Name(), ", line ", number,
          Spelled(": expected an earlier timeline and the LSN at which it ended. Restore the file, "
                  "or choose another timeline with --timeline."));
    }
    // A recovery that stopped before its parent began leaves that parent no WAL of ours.
    for (Span& span : spans)
      span = {span.timeline, std::min(span.begin, *end), std::min(span.end, *end)};
    spans.push_back({*ancestor, std::min(begin, *end), *end});
    begin = *end;
  }
  spans.push_back({timeline, begin, kMaxLsn});
  return TimelineHistory(std::move(spans), true);
}

Histories ReadHistories(const std::map<Timeline, FilePart>& files) {
  Histories histories;
  for (const auto& [timeline, file] : files) {
    try {
      histories.emplace(timeline, TimelineHistory::Read(timeline, file));
    } catch (const Error&) {
      continue;
    }
  }
  return histories;
}

const TimelineHistory::Span* TimelineHistory::Find(Timeline timeline) const {
  const auto span = std::ranges::find(spans_, timeline, &Span::timeline);
  return span == spans_.end() ? nullptr : &*span;
}

SegmentId TimelineHistory::SegmentAt(Lsn segment, uint32_t segment_size) const {
  Timeline owner = target();
  for (const Span& span : spans_) {
    if (span.Covers(segment, segment_size)) owner = span.timeline;
  }
  return SegmentId::At(owner, segment, segment_size);
}

bool TimelineHistory::Allows(Lsn address, Timeline timeline) const {
  if (!exact_) return true;
  const Span* span = Find(timeline);
  return span != nullptr && address <= span->end;
}

}  // namespace walahead
