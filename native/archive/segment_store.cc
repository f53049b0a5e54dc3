#include "archive/segment_store.h"

#include <algorithm>
#include <set>

#include "archive/segment_probe.h"

namespace walahead {

namespace {

using RedoPoint = DataDirectory::RedoPoint;

std::optional<WalListing::Tail> TailOf(const StoreOptions& options, const DataDirectory* cluster) {
  if (!options.tail) return std::nullopt;
  if (cluster == nullptr) return WalListing::Tail{};
  const Lsn first = std::min(cluster->redo_point().lsn, options.start.value_or(kMaxLsn));
  return WalListing::Tail{SegmentId::At(1, first, cluster->control().segment_size)};
}

// WAL from before a cluster's redo point is not bound by that.
std::optional<RedoPoint> OriginOf(const StoreOptions& options, const DataDirectory* cluster) {
  if (cluster == nullptr) return std::nullopt;
  const RedoPoint redo = cluster->redo_point();
  return RedoPoint{std::min(redo.lsn, options.tail ? kMaxLsn : options.start.value_or(kMaxLsn)),
                   redo.timeline};
}

}  // namespace

SegmentStore::SegmentStore(const StoreOptions& options, const DataDirectory* cluster, Task& task)
    : options_(options),
      task_(task),
      has_cluster_(cluster != nullptr),
      listing_(options.paths, TailOf(options, cluster), task, options.as_restore),
      restore_(options.archive.get()),
      timelines_(
          {.wanted = options.timeline,
           .wanted_by_cluster = options.timeline_is_clusters,
           .origin = OriginOf(options, cluster),
           .own = cluster != nullptr ? cluster->newest_timeline() : 1,
           .replayed = options.tail ? std::optional(options.start.value_or(0)) : std::nullopt,
           .as_restore = options.as_restore,
           .archive = restore_,
           .can_fetch =
               [this](const TimelineHistory& history, Lsn lsn) {
                 lsn = std::max(lsn, options_.start.value_or(0));
                 const FetchedArchive::Answer answer =
                     restore_->ProveAbsent(RequestFor(history, lsn));
                 return !answer.path.empty() || !answer.later.empty();
               }},
          listing_, task) {
  format_.segment_size =
      cluster != nullptr ? cluster->control().segment_size : options.segment_size;
  if (listing_.segments().empty()) {
    // The timeline names the first file to fetch, which then tells the format.
    const Lsn start = options.start.value_or(cluster != nullptr ? cluster->redo_point().lsn : 0);
    ExpectInArchive(cluster, start);
    history_ = timelines_.Choose(format_.segment_size);
    Identify(cluster, start);
  } else {
    Identify(cluster, 0);
    ExpectInArchive(cluster, options.start.value_or(cluster != nullptr
                                                        ? cluster->redo_point().lsn
                                                        : listing_.segments().begin()->first.Start(
                                                              format_.segment_size)));
    history_ = timelines_.Choose(format_.segment_size);
  }
}

// The first segment may not have been archived yet, but then the one before it has.
void SegmentStore::ExpectInArchive(const DataDirectory* cluster, Lsn start) {
  if (!restore_) return;
  const uint32_t size = format_.segment_size;
  const std::vector<Timeline> listed = listing_.Timelines();
  const Timeline timeline = cluster != nullptr ? cluster->redo_point().timeline
                            : listed.empty()   ? options_.timeline.value_or(1)
                                               : listed.front();
  std::vector<std::string> guesses;
  for (Lsn at = start; at >= size && guesses.size() < 2; at -= size)
    guesses.push_back(SegmentId::At(timeline, at, size).Name());
  restore_->Expect(size, std::move(guesses));
}

Error SegmentStore::NoWal(const DataDirectory* cluster) const {
  if (restore_) {
    return Error(
        ErrorCode::kNotFound,
        Spelled("a restore command alone does not say where the WAL begins. Add --start."));
  }
  const auto other = std::ranges::find_if_not(options_.paths, DataDirectory::IsOne);
  if (other == options_.paths.end() && cluster != nullptr) {
    return Error(
        ErrorCode::kNotFound, cluster->wal_path(),
        Spelled(" holds no WAL, as in a backup that has just been restored. Give its archive with "
                "--wal or --restore-command, or use its own with --cluster-restore-command."));
  }
  return Error(ErrorCode::kNotFound, other == options_.paths.end() ? "the input" : *other,
               " holds no WAL: no file there has a name that begins with 24 hex digits. Give a "
               "data directory, its pg_wal, or an archive.");
}

void SegmentStore::Identify(const DataDirectory* cluster, Lsn start) {
  WalListing::Segments fetched;
  OpenSegment first;
  if (restore_ && start != 0 && !options_.tail &&
      OpenRestored(AlignDown(start, format_.segment_size), first)) {
    fetched.emplace(SegmentId{}, SegmentPath{{first.file->path()}});
    if (first.unreadable) throw Error(*first.unreadable);
  }
  const WalListing::Segments& segments = fetched.empty() ? listing_.segments() : fetched;
  if (!segments.empty()) {
    const Identity identity = IdentifySegments(segments, cluster, options_.assume_version, task_);
    format_ = identity.format;
    witness_ = fetched.empty() ? identity.path : first.name;
  } else if (cluster != nullptr && options_.tail) {
    const int version = cluster->control().version;
    format_ = {version, ReleaseOf(version).marks.page_magic, format_.segment_size,
               cluster->control().system_id};
    witness_ = cluster->path();
  } else if (!first.absence.empty()) {
    throw Error(ErrorCode::kNotFound, first.absence,
                cluster != nullptr ? ". Check that it reaches the cluster's archive."
                                   : Spelled(". Check --start, --timeline and --segment-size."));
  } else {
    throw NoWal(cluster);
  }
}

void SegmentStore::Refresh() {
  listing_.Refresh();
  history_ = timelines_.Choose(format_.segment_size);
}

std::string SegmentStore::NameOf(Lsn segment) const {
  return history_.SegmentAt(segment, format_.segment_size).Name();
}

std::shared_ptr<InputFile> SegmentStore::OpenFile(const SegmentPath& path) const {
  if (!listing_.has_stream() || path.length == UINT64_MAX) return OpenWalFile(path.path);
  if (!stream_ || stream_->path() != path.path) stream_ = OpenWalFile(path.path);
  return stream_;
}

bool SegmentStore::OpenTwin(const SegmentPath& path, Lsn segment, OpenSegment& result) const {
  result = {.offset = path.offset,
            .length = path.length,
            .name = path.Name(),
            .unfinished = path.partial || options_.tail};
  try {
    result.file = OpenFile(path);
  } catch (const Error& error) {
    result.unreadable = error;
    return false;
  }
  if (!result.file) {
    // Beside a server, that is a segment which it has recycled.
    if (options_.tail) return false;
    result.unreadable = Error(ErrorCode::kWalMissing, result.name,
                              " was there when reading began, and has gone. Keep the files in "
                              "place while they are read, or read a copy.");
    return false;
  }
  const auto header = ReadLongHeader(*result.file, path.offset);
  if (header && has_cluster_ && header->system_id != format_.system_id && format_.system_id != 0) {
    result = {.absence = path.Name() + " belongs to another cluster"};
    // One of another version is what pg_upgrade leaves.
    if (options_.as_restore && header->magic == format_.page_magic)
      result.unreadable =
          MixedClusters(witness_, format_.system_id, path.Name(), header->system_id);
    return false;
  }
  if (!header) result.unreadable = Foreign(*result.file, path.offset, result.name);
  if (std::byte first{}; !header && !result.unfinished && result.file->codec() == Codec::kNone &&
                         (path.length == 0 || result.file->ReadAt(path.offset, {&first, 1}) == 0)) {
    result.unreadable = DamagedFile(result.name, "the file is empty");
  }
  return header && header->address == segment;
}

bool SegmentStore::OpenLocal(Lsn segment, OpenSegment& result) const {
  // No record is smaller than its header, so nothing can follow a copy that gets this far.
  const uint64_t full = format_.segment_size - kRecordHeaderSize;
  for (auto span = history_.spans().rbegin(); span != history_.spans().rend(); ++span) {
    if (!span->Covers(segment, format_.segment_size)) continue;
    const bool newer_is_unreadable = result.unreadable.has_value();
    std::vector<std::pair<const SegmentPath*, OpenSegment>> valid;
    const auto [first, end] = listing_.segments().equal_range(
        SegmentId::At(span->timeline, segment, format_.segment_size));
    for (auto twin = first; twin != end; ++twin) {
      // What the archive gives takes the place of the copy in pg_wal.
      if (options_.as_restore && twin->second.rank > first->second.rank) continue;
      OpenSegment candidate;
      const bool is_valid = OpenTwin(twin->second, segment, candidate);
      candidate.valid_until = span->end;
      if (is_valid) {
        valid.emplace_back(&twin->second, std::move(candidate));
      } else if (!result.unreadable && (candidate.unreadable || !result.file)) {
        result = std::move(candidate);
      }
    }
    if (valid.empty()) continue;

    // Of several copies, the one that holds most. Plain ones are the cheapest to ask and to read.
    std::ranges::sort(valid, {}, [](const auto& each) {
      return std::tuple(each.first->partial, each.second.file->codec() != Codec::kNone,
                        each.first->rank, std::string_view(each.first->path));
    });
    size_t best = 0;
    uint64_t most = 0;
    for (size_t i = 0; valid.size() > 1 && i < valid.size() && most < full; ++i) {
      const uint64_t written = WrittenBytes(*valid[i].second.file, *valid[i].first, segment,
                                            format_.segment_size, options_.tail);
      if (written > std::exchange(most, std::max(most, written))) best = i;
    }
    // Should this copy end early, one that cannot be read may hold the rest; an empty twin does
    // not.
    std::optional<Error> other = std::move(result.unreadable);
    result = std::move(valid[best].second);
    if (other && !options_.tail && (newer_is_unreadable || other->code() != ErrorCode::kWalDamaged))
      result.unreadable = std::move(other);
    return true;
  }
  return false;
}

Supply::Request SegmentStore::RequestFor(const TimelineHistory& history, Lsn lsn) const {
  const uint32_t size = format_.segment_size;
  const Lsn segment = AlignDown(lsn, size);
  const NameAhead ahead = [=](size_t distance) {
    return history.SegmentAt(segment + distance * size, size).Name();
  };
  return {ahead(0), ahead, (std::max(options_.end - 1, segment) - segment) / size};
}

bool SegmentStore::OpenRestored(Lsn segment, OpenSegment& result) {
  const auto answer =
      restore_->Segment(NameOf(segment - format_.segment_size), RequestFor(history_, segment));
  if (answer.path.empty()) {
    result.absence = answer.absence;
    result.fetching = answer.fetching;
    return false;
  }
  result = {.file = OpenWalFile(answer.path),
            .name = NameOf(segment) + " from the restore command"};
  if (!result.file) throw SystemError("open", answer.path, ENOENT);
  if (!ReadLongHeader(*result.file, 0)) result.unreadable = Foreign(*result.file, 0, result.name);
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
Lsn SegmentStore::LastSegment(Lsn from) const {
  std::vector<Lsn> run{from};
  for (const Lsn start : LocalSegments(from + format_.segment_size)) {
    if (start != run.back() + format_.segment_size) break;
    run.push_back(start);
  }
  const auto is_written = [this](Lsn start) {
    OpenSegment segment;
    return OpenLocal(start, segment) || segment.unreadable;
  };
  return *std::prev(std::partition_point(run.begin() + 1, run.end(), is_written));
}

bool SegmentStore::ProveEnd(Lsn segment) {
  fetchable_later_.reset();
  if (!restore_) return true;
  const uint32_t size = format_.segment_size;
  OpenSegment opened;
  const bool was_fetched = OpenRestored(segment, opened);
  const Lsn next = was_fetched ? segment + size : segment;
  const FetchedArchive::Answer answer = restore_->ProveAbsent(RequestFor(history_, next));
  if (const auto later = SegmentId::Parse(answer.later)) fetchable_later_ = later->Start(size);
  if (!answer.path.empty()) fetchable_later_ = next;
  return was_fetched || answer.path.empty();
}

std::vector<Lsn> SegmentStore::SegmentsAfter(Lsn segment) const {
  std::vector<Lsn> starts = LocalSegments(segment + format_.segment_size);
  if (fetchable_later_ > segment)
    starts.insert(std::ranges::lower_bound(starts, *fetchable_later_), *fetchable_later_);
  return starts;
}

OpenSegment SegmentStore::OpenLater(Lsn segment) {
  OpenSegment result;
  if (segment != fetchable_later_) {
    OpenLocal(segment, result);
  } else if (!OpenRestored(segment, result)) {
    result.unreadable = Error(ErrorCode::kRestoreFailed, result.absence,
                              ", though it has just given that segment. Run this again.");
  }
  return result;
}

}  // namespace walahead
