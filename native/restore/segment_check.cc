#include "restore/segment_check.h"

#include "archive/segment_file.h"
#include "wal/source.h"

namespace walahead::restore {
namespace {

using Kind = SegmentVerdict::Kind;

// Without `tail`, this throws if valid records follow the place where reading stops.
EndOfWal ReadToEnd(const std::string& path, SegmentId id, const ControlFile& cluster, bool tail) {
  Task task;
  const auto source = OpenSource({.paths = {path},
                                  .start = id.Start(cluster.segment_size),
                                  .detail = Detail::kReferences,
                                  .tail = tail},
                                 task);
  while (source->Next()) continue;
  return source->end();
}

}  // namespace

std::optional<std::string> FaultInHeader(const std::string& path, SegmentId id,
                                         const ControlFile& cluster) {
  File file = File::Open(path);
  const uint64_t size = file.Size();
  if (size == 0) return "is empty";
  if (size != cluster.segment_size)
    return Concat("has ", size, " bytes, where a segment has ", cluster.segment_size);
  InputFile input(std::move(file), Codec::kNone);
  const auto header = ReadLongHeader(input, 0);
  if (!header || header->segment_size != size ||
      header->magic != ReleaseOf(cluster.version).page_magic) {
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

SegmentVerdict CheckSegment(const std::string& path, SegmentId id, const ControlFile& cluster) {
  if (const auto fault = FaultInHeader(path, id, cluster)) return {Kind::kWrong, *fault};
  const EndOfWal end = ReadToEnd(path, id, cluster, true);
  if (end.reason == EndReason::kNoSegment) return {Kind::kWhole};
  try {
    ReadToEnd(path, id, cluster, false);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kWalDamaged) {
      return {Kind::kWrong,
              Concat("is damaged after ", FormatLsn(end.lsn), ", with more WAL beyond the damage")};
    }
    if (error.code() != ErrorCode::kNotFound) throw;
  }
  return {Kind::kUnfinished, "has WAL only up to " + FormatLsn(end.lsn)};
}

}  // namespace walahead::restore
