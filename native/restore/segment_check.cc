#include "restore/segment_check.h"

#include "archive/segment_file.h"
#include "walahead/wal/source.h"

namespace walahead::restore {
namespace {

// Reading fails where valid records follow the place at which they stop.
bool IsDamaged(const std::string& path, Lsn from) {
  try {
    Task task;
    const auto source =
        OpenSource({.paths = {path}, .start = from, .detail = Detail::kReferences}, task);
    while (source->Next()) continue;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kWalDamaged) return true;
    if (error.code() != ErrorCode::kNotFound) throw;
  }
  return false;
}

// Nothing if no record begins between `from` and `boundary`.
std::optional<Supply::Joint> ReadAcross(const std::vector<std::string>& paths, Lsn from,
                                        Lsn boundary) {
  Task task;
  const auto source = OpenSource(
      {.paths = paths, .start = from, .detail = Detail::kReferences, .tail = true}, task);
  bool has_record_before = false;
  while (const BatchPtr batch = source->Next()) {
    has_record_before |= batch->records.front().lsn < boundary;
    if (!has_record_before) return std::nullopt;
    if (batch->records.back().end >= boundary) return Supply::Joint::kSound;
  }
  if (!has_record_before) return std::nullopt;
  return source->end().reason == EndReason::kNoSegment ? Supply::Joint::kNeedsMore
                                                       : Supply::Joint::kBroken;
}

}  // namespace

std::optional<std::string> FaultInHeader(const std::string& path, SegmentId id,
                                         const ControlFile& cluster) {
  File file = File::Open(path);
  const uint64_t size = file.Size();
  if (size != cluster.segment_size)
    return Concat("has ", size, " bytes, where a segment has ", cluster.segment_size);
  InputFile input(std::move(file), Codec::kNone);
  const auto header = ReadLongHeader(input, 0);
  if (!header || header->segment_size != size ||
      header->magic != ReleaseOf(cluster.version).marks.page_magic) {
    return Concat("does not begin like a WAL segment of PostgreSQL ", cluster.version);
  }
  if (header->system_id != cluster.system_id)
    return Concat("belongs to another cluster, with system identifier ", header->system_id);
  // The segment that holds a switch begins with pages of the timeline before.
  if (header->address != id.Start(size) || header->timeline > id.timeline) {
    return "holds the segment " + SegmentId::At(header->timeline, header->address, size).Name();
  }
  return std::nullopt;
}

bool HasSegment(const DataDirectory& pgdata, SegmentId id) {
  try {
    return !FaultInHeader(Concat(pgdata.wal_path(), "/", id.Name()), id, pgdata.control());
  } catch (const Error&) {
    return false;
  }
}

bool BeginsWithinRecord(const std::string& path) {
  std::optional<File> file = File::OpenIfExists(path);
  if (!file) return false;
  InputFile input(std::move(*file), Codec::kNone);
  const auto header = ReadLongHeader(input, 0);
  return header && header->has(PageHeader::kContinues);
}

bool HasTarget(const RecordBatch& batch, const std::optional<RecoveryTarget>& target) {
  return target && std::ranges::any_of(batch.records, [&](const Record& record) {
           return target->StopAt(batch, record).has_value();
         });
}

void CheckSegment(const std::string& path, SegmentId id, const ControlFile& cluster,
                  const std::optional<RecoveryTarget>& target, FetchOutcome& outcome) {
  using Kind = FetchOutcome::Kind;
  if (outcome.kind != Kind::kWhole) return;
  const auto turn_down = [&](Kind kind, const std::string& fault) {
    outcome.kind = kind;
    outcome.failure = "exited with status 0, but gave a file that " + fault;
  };
  if (const auto fault = FaultInHeader(path, id, cluster)) return turn_down(Kind::kWrong, *fault);

  const Lsn start = id.Start(cluster.segment_size);
  Task task;
  const auto source = OpenSource(
      {.paths = {path}, .start = start, .detail = Detail::kReferences, .tail = true}, task);
  while (const BatchPtr batch = source->Next())
    outcome.has_target = outcome.has_target || HasTarget(*batch, target);
  const EndOfWal& end = source->end();
  if (end.reason == EndReason::kNoSegment) {
    outcome.continues = end.lsn < start + cluster.segment_size;
  } else if (IsDamaged(path, start)) {
    turn_down(Kind::kDamaged,
              Concat("is damaged after ", FormatLsn(end.lsn), ", with more WAL beyond the damage"));
  } else {
    turn_down(Kind::kUnfinished, "has WAL only up to " + FormatLsn(end.lsn));
  }
}

// Nothing says where a record begins, so this starts further and further back.
Supply::Joint CheckJoint(SegmentId first, std::vector<std::string> paths,
                         const DataDirectory& pgdata) {
  const uint32_t size = pgdata.control().segment_size;
  const Lsn boundary = first.Start(size) + size;
  Lsn earliest = first.Start(size);
  for (Lsn back = kWalPageSize; back <= Lsn{2} * kMaxRecordLength; back *= 2) {
    while (boundary - earliest < back && earliest > 0) {
      const SegmentId before = SegmentId::At(first.timeline, earliest - 1, size);
      if (!HasSegment(pgdata, before)) break;
      paths.push_back(Concat(pgdata.wal_path(), "/", before.Name()));
      earliest -= size;
    }
    const Lsn from = boundary - std::min(back, boundary - earliest);
    try {
      if (const auto joint = ReadAcross(paths, from, boundary)) return *joint;
    } catch (const Error&) {
      return Supply::Joint::kBroken;
    }
    if (boundary - from < back) break;
  }
  // It began before any WAL that the server has, so the server will not read it.
  return Supply::Joint::kSound;
}

}  // namespace walahead::restore
