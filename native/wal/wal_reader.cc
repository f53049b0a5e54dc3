#include "wal/wal_reader.h"

#include <algorithm>

#include "wal/landmarks.h"
#include "wal/range.h"
#include "wal/record_decoder.h"

namespace walahead {
namespace {

StoreOptions ForStore(const SourceOptions& options, Task& task) {
  return {.paths = options.paths,
          .start = options.start,
          .end = options.end,
          .timeline = options.timeline,
          .timeline_is_clusters = options.timeline_is_clusters,
          .assume_version = options.assume_version,
          .archive = ArchiveFor(options, task),
          .segment_size = options.segment_size,
          .tail = options.tail,
          .as_restore = options.as_restore};
}

}  // namespace

WalReader::WalReader(const SourceOptions& options, const DataDirectory* cluster, Task& task)
    : options_(options),
      task_(task),
      store_(ForStore(options, task), cluster, task),
      chunks_(store_, options_) {
  const WalFormat& format = store_.format();
  const std::vector<Lsn> segments = store_.LocalSegments(0);
  info_ = {format.version, format.segment_size, format.system_id};
  info_.start = FirstLsn(cluster, segments);
  // Positions are added to freely, so keep them far from wrapping. No cluster gets this far.
  if (info_.start > kMaxLsn / 2) {
    throw Error(ErrorCode::kNotFound, "there is no WAL at ", FormatLsn(info_.start),
                Spelled(". Check --start."));
  }
  task.Note(
      "reading WAL of PostgreSQL ", format.version, " on timeline ", store_.history().target(),
      " from ", FormatLsn(info_.start),
      cluster != nullptr && info_.start == cluster->redo_point().lsn ? ", the redo point" : "",
      "; ", store_.witness(), " shows segments of ", FormatBytes(format.segment_size));
  const Lsn local_end = segments.empty() ? 0 : segments.back() + format.segment_size;
  info_.expected_end = options.end != kMaxLsn ? options.end : store_.fetches() ? 0 : local_end;
  SkipTo(info_.start);
  if (options.landmarks) {
    *options.landmarks = {.histories = store_.histories(),
                          .timeline = store_.history().target(),
                          .start = info_.start,
                          .end = info_.start};
  }
}

Lsn WalReader::FirstLsn(const DataDirectory* cluster, const std::vector<Lsn>& segments) const {
  if (options_.start) return *options_.start;
  if (cluster != nullptr) {
    const Lsn redo = cluster->redo_point().lsn;
    auto first = std::ranges::find(segments, AlignDown(redo, info_.segment_size));
    if (options_.looks_back && first != segments.end() && !cluster->is_backup()) {
      while (first != segments.begin() && first[-1] + info_.segment_size == *first) --first;
      return *first;
    }
    // WAL that was picked by hand may have nothing to do with where the cluster stands.
    if (std::ranges::any_of(options_.paths, DataDirectory::IsOne) || store_.fetches() ||
        segments.empty() || first != segments.end()) {
      return redo;
    }
    task_.Warn(Concat("the redo point of ", cluster->path(), ", ", FormatLsn(redo),
                      ", is not in this WAL, which is read from its first segment."));
  }
  if (!segments.empty()) return segments.front();
  throw Error(ErrorCode::kNotFound, "no segment in ", options_.paths.front(), " is on timeline ",
              store_.history().target(), Spelled(". Choose another with --timeline."));
}

BatchPtr WalReader::Next() {
  while (!ended_) {
    task_.ThrowIfCancelled();
    if (std::exchange(has_switched_, false)) RequireWholeSegment(position_ - 1);
    if (!seeking_ && NextRecordLsn() + kRecordHeaderSize > options_.end) {
      Finish(EndReason::kRangeEnd, "the requested end was reached");
    } else if (const std::shared_ptr<RecordBatch> batch = ReadRecords()) {
      previous_ = batch->records.back().lsn;
      position_ = batch->records.back().end;
      has_switched_ = options_.as_restore && IsSwitch(batch->records.back());
      if (options_.follows) waits_since_ = MonotonicSeconds();
      KeepRange(*batch);
      if (!batch->records.empty()) return batch;
    } else if (failure_) {
      Conclude(*std::exchange(failure_, std::nullopt));
    }
  }
  if (!delivered_ && !options_.tail && !options_.may_be_empty()) {
    throw Error(ErrorCode::kNotFound, "no whole record was found from ", FormatLsn(info_.start),
                " on: ", end_.detail, Spelled(". Check the files, --start, --end and --timeline."));
  }
  return nullptr;
}

void WalReader::Resume() {
  chunks_.Reset();
  const Timeline before = store_.history().target();
  store_.Refresh();
  // What was read past a switch that we learn of only now has been abandoned.
  const TimelineHistory::Span* left = store_.history().Find(before);
  if (left != nullptr && left->end < position_ && !seeking_) {
    if (options_.follows) {
      task_.Warn(Concat("timeline ", store_.history().target(), " begins at ", FormatLsn(left->end),
                        ", so the records that were read after that have been abandoned."));
    }
    position_ = left->end;
    previous_ = 0;
  }
  ended_ = ended_ && end_.reason == EndReason::kRangeEnd;
}

void WalReader::SkipTo(Lsn lsn) {
  chunks_.Reset();
  info_.start = end_.lsn = lsn;
  position_ = AlignDown(lsn, kWalPageSize);
  previous_ = 0;
  seeking_ = true;
  delivered_ = ended_ = has_switched_ = false;
  failure_.reset();
}

bool WalReader::IsCompressed(Lsn lsn) {
  const OpenSegment segment = store_.Open(AlignDown(lsn, info_.segment_size));
  return segment.file && segment.file->codec() != Codec::kNone;
}

Chunk& WalReader::ChunkAt(Lsn lsn) {
  Chunk& chunk = chunks_.At(lsn);
  if (!chunk.flaw()) return chunk;
  failed_at_ = lsn;
  has_refused_file_ = true;
  throw Error(*chunk.flaw());
}

Lsn WalReader::NextRecordLsn() const {
  return position_ + (position_ % kWalPageSize == 0 ? store_.format().HeaderSize(position_) : 0);
}

std::nullptr_t WalReader::Fail(const Chunk& chunk, Lsn lsn, Fault fault) {
  if (chunk.unreadable()) fault.unreadable = chunk.unreadable();
  failure_ = {std::move(fault), lsn, chunk.file()};
  return nullptr;
}

std::nullptr_t WalReader::FailRecord(const Chunk& chunk, Lsn lsn, const char* problem) {
  return Fail(
      chunk, lsn,
      {EndReason::kTorn, Concat("the record at ", FormatLsn(NextRecordLsn()), " ", problem)});
}

// Skips the rest of a record that began before the first page.
bool WalReader::Seek() {
  const Chunk& chunk = ChunkAt(position_);
  const std::optional<Lsn> first = chunk.FirstRecord();
  if (!first && chunk.valid_end() < chunk.end()) {
    Fail(chunk, chunk.valid_end(), chunk.fault());
    return false;
  }
  position_ = first.value_or(chunk.end());
  seeking_ = !first;
  // A switch record can end just inside a segment, and the rest of that segment is then unused.
  const uint32_t segment_size = store_.format().segment_size;
  const Lsn within = position_ % segment_size;
  if (first && within > kLongHeaderSize && within < kLongHeaderSize + kRecordHeaderSize &&
      position_ + 8 <= chunk.valid_end() && Load<uint64_t>(chunk.BytesAt(position_)) == 0) {
    position_ = AlignUp(position_, segment_size);
  }
  return !seeking_;
}

// Null with no failure means that the position has moved, and the caller should try again.
std::shared_ptr<RecordBatch> WalReader::ReadRecords() {
  if (seeking_ && !Seek()) return nullptr;
  const Lsn lsn = NextRecordLsn();
  if (auto batch = ChunkAt(lsn).TakeRecords(lsn, previous_, options_.detail)) return batch;
  return AssembleRecord();
}

// Takes one record page by page, so it may cross chunks and segments, and says what is wrong with
// it. Memory grows only as pages confirm the length, so a false one costs nothing.
std::shared_ptr<RecordBatch> WalReader::AssembleRecord() {
  const WalFormat& format = store_.format();
  const Lsn lsn = NextRecordLsn();
  const Chunk* chunk = &ChunkAt(lsn);
  const auto fail_at_page = [&] {
    return Fail(*chunk, std::max(chunk->valid_end(), position_), chunk->fault());
  };
  if (lsn + sizeof(uint32_t) > chunk->valid_end()) return fail_at_page();
  if (lsn != position_ && chunk->HeaderOf(lsn).has(PageHeader::kContinues)) {
    return FailRecord(*chunk, lsn, "has the rest of some other record in its place");
  }
  const auto length = Load<uint32_t>(chunk->BytesAt(lsn));
  if (length == 0)
    return Fail(*chunk, lsn, {EndReason::kZeros, Concat("there are zeros at ", FormatLsn(lsn))});
  if (length < kRecordHeaderSize) return FailRecord(*chunk, lsn, "has an impossible length");

  std::shared_ptr<RecordBatch> batch = assembly_pool_.Take();
  batch->version = format.version;
  ByteBuffer& bytes = batch->bytes;
  for (Lsn at = lsn;; at += format.HeaderSize(at)) {
    const size_t piece = std::min<size_t>(length - bytes.size(), kWalPageSize - at % kWalPageSize);
    if (at + piece > chunk->valid_end()) return fail_at_page();
    bytes.Append({chunk->BytesAt(at), piece});
    at += piece;
    const char* problem = bytes.size() < kRecordHeaderSize
                              ? nullptr
                              : CheckRecordHeader(Load<RecordHeader>(bytes.data()), lsn, previous_);
    if (problem == nullptr && bytes.size() == length) {
      problem = DecodeRecord(format, options_.detail, {bytes.data(), length}, lsn, AlignUp(at, 8),
                             *batch);
      if (problem == nullptr) return batch;
    }
    if (problem != nullptr) return FailRecord(*chunk, std::max(lsn, chunk->start()), problem);

    task_.ThrowIfCancelled();
    chunk = &ChunkAt(at);
    if (at >= chunk->valid_end()) return fail_at_page();
    if (chunk->HeaderOf(at).Overwrites(format.release())) {
      // A crash lost the rest of this record, and the server went on writing here.
      position_ = at;
      return nullptr;
    }
    if (!chunk->HeaderOf(at).Continues(format.release(), length - bytes.size())) {
      return FailRecord(*chunk, at, "has a length that its next page does not confirm");
    }
  }
}

void WalReader::KeepRange(RecordBatch& batch) {
  std::vector<Record>& records = batch.records;
  if (TrimToRange(records, delivered_ ? 0 : info_.start, options_.end)) {
    Finish(EndReason::kRangeEnd, "the requested end was reached");
  }
  for (const Record& record : options_.target ? std::span(records) : std::span<Record>()) {
    const std::optional<Lsn> stop = options_.target->StopAt(batch, record);
    if (!stop) continue;
    records.erase(std::ranges::lower_bound(records, *stop, {}, &Record::lsn), records.end());
    Finish(EndReason::kRangeEnd, options_.is_sample ? "the requested end was reached"
                                                    : "the recovery target was reached");
    if (options_.landmarks) options_.landmarks->has_target = true;
    break;
  }
  if (records.empty()) return;
  delivered_ = true;
  end_.lsn = records.back().end;
  if (options_.landmarks) options_.landmarks->Note(batch);
}

void WalReader::Finish(EndReason reason, std::string detail, bool fetching) {
  ended_ = true;
  end_ = {reason, end_.lsn, std::move(detail), fetching};
  chunks_.Reset();
}

// Also notes the first file on the way that cannot be read, unless one is known already.
std::optional<WalReader::LaterWal> WalReader::FindLaterWal(Lsn after,
                                                           std::optional<Error>& unreadable) {
  std::optional<Lsn> page;
  const auto search = [&](const Chunk& chunk) -> std::optional<LaterWal> {
    task_.ThrowIfCancelled();
    if (!page) page = chunk.FindPage(after);
    const std::optional<Lsn> record = chunk.FindRecord(after, previous_);
    if (!record) return std::nullopt;
    return LaterWal{std::min(page.value_or(*record), AlignDown(*record, kWalPageSize)), *record};
  };

  const uint32_t segment_size = store_.format().segment_size;
  const Lsn segment = AlignDown(after, segment_size);
  for (Lsn at = after; at < segment + segment_size; at = chunks_.At(at).end()) {
    if (const auto found = search(chunks_.At(at))) return found;
  }
  chunks_.Reset();

  // pg_wal may hold thousands of recycled segments, and the first page of each shows that.
  for (const Lsn later : store_.SegmentsAfter(segment)) {
    OpenSegment opened = store_.OpenLater(later);
    for (Lsn at = later; at < later + segment_size;) {
      const Lsn end = at == later ? at + kWalPageSize : ChunkEnd(at);
      const Chunk chunk(store_, opened, at, end, assembly_pool_.Take());
      if (const auto found = search(chunk)) return found;
      if (!unreadable) unreadable = chunk.unreadable();
      if (!unreadable) unreadable = chunk.fault().unreadable;
      if (!chunk.FindPage(at)) break;
      at = end;
    }
  }
  return std::nullopt;
}

// An archiver that works in parallel may deliver a segment a little before the one that it follows.
bool WalReader::IsOverdue() {
  constexpr double kPatienceSeconds = 3;
  if (!options_.follows || store_.fetches() || MonotonicSeconds() < waits_since_ + kPatienceSeconds)
    return false;
  waits_since_ = MonotonicSeconds();
  return true;
}

void WalReader::Conclude(const Failure& failure) {
  failed_at_ = failure.lsn;
  failed_in_ = failure.file;
  const Fault& fault = failure.fault;
  const std::string detail =
      failure.file.empty() ? fault.what : Concat(failure.file, ": ", fault.what);
  if (failure.lsn >= options_.end)
    return Finish(EndReason::kRangeEnd, "the requested end was reached");
  std::optional<Error> unreadable = fault.unreadable;
  if (unreadable && unreadable->code() == ErrorCode::kWalMissing) {
    // It may only have been renamed, as when it is compressed.
    vanished_ = {position_, *unreadable};
    if (std::exchange(retried_at_, position_) != position_) return Resume();
  } else if (vanished_ && vanished_->first == position_ && fault.reason == EndReason::kNoSegment) {
    unreadable = vanished_->second;
  }
  // Only damage is worth a search for where the WAL goes on.
  const bool may_be_damage = !unreadable || unreadable->code() == ErrorCode::kWalDamaged ||
                             unreadable->code() == ErrorCode::kBadInput;
  const bool searches = may_be_damage && (!options_.tail || IsOverdue());
  if (searches && !store_.ProveEnd(AlignDown(failure.lsn, info_.segment_size))) return Resume();
  const std::optional<LaterWal> later =
      searches ? FindLaterWal(failure.lsn, unreadable) : std::nullopt;
  if (!later && unreadable) {
    chunks_.Reset();
    throw Error(unreadable->code(), unreadable->what(),
                delivered_ ? Concat(Spelled(" The WAL before it is read with --end "),
                                    FormatLsn(end_.lsn), ".")
                           : "");
  }
  if (!later) {
    if (options_.end != kMaxLsn && !options_.is_sample && !options_.tail && delivered_) {
      task_.Warn(Concat("the WAL ends at ", FormatLsn(end_.lsn),
                        ", before the requested end: ", detail, "."));
    }
    if (options_.target && !options_.is_sample && !options_.tail && delivered_) {
      task_.Warn(Concat("the WAL ends at ", FormatLsn(end_.lsn),
                        ", before the cluster's recovery target: ", detail, "."));
    }
    if (options_.landmarks && (delivered_ || options_.tail))
      options_.landmarks->end_of_wal = detail;
    return Finish(fault.reason, detail, fault.fetching);
  }

  // Reading begins at a page boundary, but damage between there and the start is not in the range.
  if (!delivered_ && later->record <= info_.start) {
    chunks_.Reset();
    position_ = later->record;
    previous_ = 0;
    seeking_ = false;
    return;
  }

  // A live server may have written both this place and the later WAL since we looked here.
  if (std::exchange(retried_at_, position_) != position_) return Resume();

  chunks_.Reset();
  const std::string next = FormatLsn(later->record);
  const bool missing = fault.reason == EndReason::kNoSegment;
  throw Error(
      missing ? ErrorCode::kWalMissing : ErrorCode::kWalDamaged, "WAL is ",
      missing ? "missing" : "damaged", " at ", FormatLsn(position_), ": ", detail,
      ". This is not its end: ",
      delivered_ ? "" : Concat("the first valid page is at ", FormatLsn(later->page), ", and "),
      "there is a valid record at ", next, ". Restore the segment, or read ",
      delivered_ ? Concat(Spelled("up to the gap with --end "), FormatLsn(end_.lsn), " or ") : "",
      Spelled("from there with --start "), next, ".");
}

}  // namespace walahead
