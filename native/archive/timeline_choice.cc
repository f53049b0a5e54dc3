#include "archive/timeline_choice.h"

#include <algorithm>

namespace walahead {

std::optional<FilePart> TimelineChoice::FindHistory(Timeline timeline) const {
  const auto local = listing_.histories().find(timeline);
  if (local != listing_.histories().end()) return local->second;
  if (facts_.archive == nullptr || timeline == 1) return std::nullopt;
  const auto path = facts_.archive->History(HistoryFileName(timeline));
  return path ? std::optional(FilePart{*path}) : std::nullopt;
}

// With no history file, take each earlier timeline as ending where the next one's files begin. The
// records' links still catch a wrong guess.
TimelineHistory TimelineChoice::GuessHistory(Timeline target, uint32_t segment_size) const {
  std::vector<TimelineHistory::Span> spans;
  for (const Timeline timeline : listing_.Timelines()) {
    if (timeline > target) break;
    const SegmentId first = listing_.segments().lower_bound({timeline, 0, 0})->first;
    const Lsn begin = spans.empty() ? 0 : first.Start(segment_size);
    for (auto& span : spans) span.end = std::min(span.end, begin);
    spans.push_back({timeline, begin, kMaxLsn});
  }
  if (spans.empty() || spans.back().timeline != target) spans = {{target, 0, kMaxLsn}};
  return TimelineHistory(std::move(spans));
}

std::set<Timeline, std::greater<>> TimelineChoice::Candidates() {
  if (facts_.wanted) {
    const auto latest = listing_.histories().rbegin();
    if (facts_.wanted_by_cluster && latest != listing_.histories().rend() &&
        latest->first > *facts_.wanted)
      PassOver(latest->first, latest->second,
               Concat("the cluster keeps to timeline ", *facts_.wanted));
    return {*facts_.wanted};
  }
  const std::vector<Timeline> listed = listing_.Timelines();
  std::set<Timeline, std::greater<>> all(listed.begin(), listed.end());
  for (const auto& [timeline, file] : listing_.histories()) all.insert(timeline);
  if (facts_.origin || listed.empty()) all.insert(facts_.origin ? facts_.origin->timeline : 1);
  all.insert(std::max(latest_, *all.begin()));
  for (Timeline next = *all.begin() + 1; facts_.archive != nullptr; all.insert(next++)) {
    const auto file = FindHistory(next);
    if (!file) break;
    // Throws for a command that gives some file whatever it is asked, which has no last timeline.
    TimelineHistory::Read(next, *file);
  }
  if (facts_.origin && facts_.wanted_by_cluster) KeepThoseInReach(all);
  return all;
}

// The server takes the first history file that it cannot find for the end of them.
void TimelineChoice::KeepThoseInReach(std::set<Timeline, std::greater<>>& candidates) {
  Timeline newest = facts_.own;
  while (newest < *candidates.begin() && FindHistory(newest + 1)) ++newest;
  if (const Timeline latest = *candidates.begin(); latest > newest) {
    PassOver(latest, std::nullopt,
             Concat(HistoryFileName(newest + 1), " is missing, so the server gets no further than ",
                    "timeline ", newest, ". Restore that file"));
  }
  std::erase_if(candidates, [newest](Timeline each) { return each > newest; });
}

Histories TimelineChoice::AllHistories() const {
  std::map<Timeline, FilePart> files = listing_.histories();
  for (Timeline each = facts_.wanted.value_or(facts_.own);
       facts_.archive != nullptr && each <= latest_; ++each) {
    if (const auto file = each == facts_.own && !facts_.wanted ? std::nullopt : FindHistory(each))
      files.emplace(each, *file);
  }
  return ReadHistories(files);
}

bool TimelineChoice::HasSegments(Timeline timeline, bool in_data_directory) const {
  const WalListing::Segments& all = listing_.segments();
  return std::any_of(
      all.lower_bound({timeline, 0, 0}), all.upper_bound({timeline, ~0U, ~0U}),
      [&](const auto& each) { return !in_data_directory || each.second.in_data_directory; });
}

std::optional<std::string> TimelineChoice::Objection(const TimelineHistory& history,
                                                     uint32_t segment_size) const {
  const Timeline timeline = history.target();
  const Lsn begin = history.spans().back().begin;
  const auto& origin = facts_.origin;
  if (origin && timeline == origin->timeline) return std::nullopt;
  if (origin) {
    const TimelineHistory::Span* own = history.Find(origin->timeline);
    if (own == nullptr) return Concat("it does not descend from timeline ", origin->timeline);
    if (own->end < origin->lsn) {
      return Concat("it left timeline ", origin->timeline, " at ", FormatLsn(own->end),
                    ", before the cluster's redo point");
    }
  }
  const bool listed = HasSegments(timeline, false);
  if (facts_.replayed) {
    // A server keeps in pg_wal the segment that it replays, wherever that came from.
    if (*facts_.replayed > AlignUp(begin + 1, segment_size) && !HasSegments(timeline, true))
      return Concat("the server has replayed past its beginning, ", FormatLsn(begin));
    // After a promotion, the history arrives before the first segment.
    return listed || facts_.archive != nullptr ? std::nullopt : std::optional("");
  }
  if (listed || (facts_.archive != nullptr && facts_.can_fetch(history, begin)))
    return std::nullopt;
  return "there is no segment of it";
}

void TimelineChoice::WarnOnce(std::string message) {
  if (warned_.insert(message).second) task_.Warn(std::move(message));
}

void TimelineChoice::PassOver(Timeline timeline, const std::optional<FilePart>& file,
                              std::string_view why) {
  WarnOnce(Concat("passing over timeline ", timeline, file ? " (" + file->Name() + ")" : "", ": ",
                  why, Spelled(". --timeline "), timeline, " would follow it."));
}

TimelineHistory TimelineChoice::Choose(uint32_t segment_size) {
  const std::set<Timeline, std::greater<>> candidates = Candidates();
  latest_ = *candidates.begin();
  std::optional<TimelineHistory> servers;
  for (const Timeline candidate : candidates) {
    const bool is_last_resort = candidate == *candidates.rbegin();
    if (servers && servers->Find(candidate) == nullptr && !is_last_resort) continue;
    const std::optional<FilePart> file = FindHistory(candidate);
    std::optional<std::string> objection;
    TimelineHistory history;
    try {
      history =
          file ? TimelineHistory::Read(candidate, *file) : GuessHistory(candidate, segment_size);
      if (!is_last_resort) objection = Objection(history, segment_size);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kAborted || is_last_resort || HasSegments(candidate, false))
        throw;
      objection = "its history cannot be read, and there is no segment of it";
    }
    if (objection) {
      if (facts_.as_restore && !servers && history.target() == candidate) servers = history;
      if (!objection->empty() && !facts_.as_restore) PassOver(candidate, file, *objection);
      continue;
    }
    if (!file && history.spans().size() > 1 && !facts_.replayed) {
      WarnOnce(HistoryFileName(candidate) +
               " is missing, so the timelines were pieced together from the segments' names.");
    }
    return history;
  }
  return TimelineHistory();
}

}  // namespace walahead
