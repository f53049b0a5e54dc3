#include "archive/segment_store.h"

#include <algorithm>
#include <set>

#include "archive/segment_probe.h"

namespace walahead {

SegmentStore::SegmentStore(const StoreOptions& options, const DataDirectory* cluster, Task& task)
    : options_(options),
      task_(task),
      listing_(options.paths, options.tail, task),
      restore_(options.archive.get()) {
  if (cluster != nullptr) origin_ = cluster->redo_point();
  format_.segment_size =
      cluster != nullptr ? cluster->control().segment_size : options.segment_size;
  if (listing_.segments().empty()) {
    // The timeline names the first file to fetch, which then tells the format.
    ChooseTimeline();
    Identify(cluster, options.start.value_or(origin_ ? origin_->lsn : 0));
  } else {
    Identify(cluster, 0);
    ChooseTimeline();
  }
}

void SegmentStore::Identify(const DataDirectory* cluster, Lsn start) {
  WalListing::Segments fetched;
  OpenSegment first;
  if (restore_ && start != 0 && !options_.tail &&
      OpenRestored(AlignDown(start, format_.segment_size), first)) {
    fetched.emplace(SegmentId{}, SegmentPath{first.file->path()});
  }
  const WalListing::Segments& segments = fetched.empty() ? listing_.segments() : fetched;
  if (!segments.empty()) {
    const Identity identity = IdentifySegments(segments, options_.assume_version, task_);
    format_ = identity.format;
    witness_ = fetched.empty() ? identity.path : first.name;
  } else if (cluster != nullptr && options_.tail) {
    const int version = cluster->control().version;
    format_ = {version, kReleases[version - kOldestVersion].page_magic, format_.segment_size,
               cluster->control().system_id};
    witness_ = cluster->path();
  } else if (!first.absence.empty()) {
    throw Error(ErrorCode::kNotFound, first.absence,
                ". Check --start, --timeline and --segment-size.");
  } else {
    throw Error(ErrorCode::kNotFound,
                restore_ ? "a restore command alone does not say where the WAL begins. Add --start."
                         : Concat(options_.paths.empty() ? "the input" : options_.paths.front(),
                                  " holds no WAL: no file there has a name that begins with 24 hex "
                                  "digits. Give a data directory, its pg_wal, or an archive."));
  }
  if (cluster != nullptr && format_.system_id != 0 &&
      format_.system_id != cluster->control().system_id) {
    throw MixedClusters(cluster->path(), cluster->control().system_id, witness_, format_.system_id);
  }
}

std::optional<std::string> SegmentStore::FindHistory(Timeline timeline) {
  const auto local = listing_.histories().find(timeline);
  if (local != listing_.histories().end()) return local->second;
  return restore_ && timeline > 1 ? restore_->History(HistoryFileName(timeline)) : std::nullopt;
}

// With no history file, take each earlier timeline as ending where the next one's files begin. The
// records' links still catch a wrong guess.
TimelineHistory SegmentStore::GuessHistory(Timeline target) const {
  std::vector<TimelineHistory::Span> spans;
  const WalListing::Segments& segments = listing_.segments();
  for (auto first = segments.begin(); first != segments.end() && first->first.timeline <= target;
       first = segments.upper_bound({first->first.timeline, ~0U, ~0U})) {
    const Lsn begin = spans.empty() ? 0 : first->first.Start(format_.segment_size);
    for (auto& span : spans) span.end = std::min(span.end, begin);
    spans.push_back({first->first.timeline, begin, kMaxLsn});
  }
  if (spans.empty() || spans.back().timeline != target) spans = {{target, 0, kMaxLsn}};
  return TimelineHistory(std::move(spans));
}

void SegmentStore::ChooseTimeline() {
  std::set<Timeline, std::greater<>> candidates;
  if (options_.timeline) {
    candidates = {*options_.timeline};
  } else {
    for (const auto& [id, path] : listing_.segments()) candidates.insert(id.timeline);
    for (const auto& [timeline, path] : listing_.histories()) candidates.insert(timeline);
    if (origin_ || candidates.empty()) candidates.insert(origin_ ? origin_->timeline : 1);
    candidates.insert(std::max(history_.target(), *candidates.rbegin()));
    for (Timeline next = *candidates.begin() + 1; restore_; candidates.insert(next++)) {
      const auto path = FindHistory(next);
      if (!path) break;
      // Throws for a command that gives some file whatever it is asked, which has no last timeline.
      TimelineHistory::Read(next, *path);
    }
  }
  for (const Timeline candidate : candidates) {
    const auto path = FindHistory(candidate);
    history_ = path ? TimelineHistory::Read(candidate, *path) : GuessHistory(candidate);
    // A cluster cannot follow a timeline that left its own before its redo point.
    const auto* own = origin_ ? history_.Find(origin_->timeline) : nullptr;
    if (origin_ && !options_.timeline && (own == nullptr || own->end < origin_->lsn)) {
      task_.Note("passing over timeline ", candidate,
                 ": it does not go on from the cluster's redo point");
      continue;
    }
    if (!path && history_.spans().size() > 1 && !options_.tail) {
      task_.Warn(
          Concat(HistoryFileName(candidate),
                 " is missing, so the timelines were pieced together from the segments' names."));
    }
    return;
  }
}

void SegmentStore::Refresh() {
  listing_.Refresh();
  ChooseTimeline();
}

std::string SegmentStore::NameOf(Lsn segment) const {
  return history_.SegmentAt(segment, format_.segment_size).Name();
}

bool SegmentStore::OpenLocal(Lsn segment, OpenSegment& result) const {
  for (auto span = history_.spans().rbegin(); span != history_.spans().rend(); ++span) {
    if (!span->Covers(segment, format_.segment_size)) continue;
    std::vector<const SegmentPath*> twins;
    auto [twin, end] = listing_.segments().equal_range(
        SegmentId::At(span->timeline, segment, format_.segment_size));
    for (; twin != end; ++twin) twins.push_back(&twin->second);
    std::ranges::stable_sort(twins, {}, &SegmentPath::rank);
    for (const SegmentPath* path : twins) {
      // A live server may have recycled it since the listing.
      std::optional<File> file = File::OpenIfExists(path->path);
      if (!file) continue;
      OpenSegment candidate{InputFile(std::move(*file)), path->offset, path->path, span->end};
      const auto header = ReadLongHeader(*candidate.file, path->offset);
      const bool valid = header && header->address == segment;
      if (valid || !result.file) result = std::move(candidate);
      if (valid) return true;
    }
  }
  return false;
}

bool SegmentStore::OpenRestored(Lsn segment, OpenSegment& result) {
  std::vector<std::string> window;
  for (Lsn ahead = segment;
       window.size() < options_.restore_jobs && (window.empty() || ahead < options_.end);
       ahead += format_.segment_size) {
    window.push_back(NameOf(ahead));
  }
  const auto answer = restore_->Segment(NameOf(segment - format_.segment_size), window);
  if (answer.path.empty()) {
    result.absence = answer.absence;
    result.fetching = answer.fetching;
    return false;
  }
  result = {InputFile(File::Open(answer.path)), 0, window.front() + " from the restore command"};
  return true;
}

OpenSegment SegmentStore::Open(Lsn segment) {
  OpenSegment result;
  // The archive comes first, as it does for the server: pg_wal may hold only part of a segment.
  // Beside a running server, though, pg_wal is the fresher.
  const bool local = OpenLocal(segment, result);
  if (restore_ && !(local && options_.tail) && !OpenRestored(segment, result) && result.fetching) {
    result.file.reset();
  }
  if (!result.file && result.absence.empty())
    result.absence = "there is no segment " + NameOf(segment);
  if (result.file) task_.Note("opened ", result.name);
  return result;
}

std::vector<Lsn> SegmentStore::LocalSegments(Lsn from) const {
  std::set<Lsn> starts;
  for (const auto& [id, path] : listing_.segments()) {
    const Lsn start = id.Start(format_.segment_size);
    const auto* span = history_.Find(id.timeline);
    if (start >= from && span != nullptr && span->Covers(start, format_.segment_size))
      starts.insert(start);
  }
  return {starts.begin(), starts.end()};
}

// Recycled files have the names that come next, so the names alone do not tell.
Lsn SegmentStore::LastSegment(Lsn segment) const {
  std::vector<Lsn> run{segment};
  for (const Lsn start : LocalSegments(segment + format_.segment_size)) {
    if (start != run.back() + format_.segment_size) break;
    run.push_back(start);
  }
  const auto is_written = [this](Lsn start) {
    OpenSegment ignored;
    return OpenLocal(start, ignored);
  };
  return *std::prev(std::partition_point(run.begin() + 1, run.end(), is_written));
}

std::vector<Lsn> SegmentStore::SegmentsAfter(Lsn segment) const {
  const unsigned fetched = restore_ ? std::max(options_.restore_jobs, 2U) : 1;
  std::vector<Lsn> starts;
  for (unsigned i = 1; i < fetched; ++i) starts.push_back(segment + Lsn{i} * format_.segment_size);
  for (const Lsn start : LocalSegments(segment + Lsn{fetched} * format_.segment_size))
    starts.push_back(start);
  return starts;
}

}  // namespace walahead
