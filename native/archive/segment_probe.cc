#include "archive/segment_probe.h"

#include <exception>
#include <set>
#include <vector>

namespace walahead {
namespace {

using Segment = WalListing::Segments::value_type;

PageHeader ReadHeader(InputFile& file, uint64_t offset, bool* whole = nullptr) {
  PageHeader header{};
  const size_t got = file.ReadAt(offset, std::as_writable_bytes(std::span(&header, 1)));
  if (whole != nullptr) *whole = got == sizeof header;
  return header;
}

// Any one file shows two clusters only against another, so take both ends of every timeline and
// folder, and some files evenly between.
std::vector<const Segment*> Sample(const WalListing::Segments& segments,
                                   const DataDirectory* cluster) {
  constexpr size_t kSpread = 8;
  constexpr size_t kMaxSamples = 64;
  std::map<std::pair<Timeline, std::string_view>, std::pair<const Segment*, const Segment*>> groups;
  std::vector<const Segment*> sample;
  std::set<std::string_view> packed;
  size_t index = 0;
  for (const Segment& segment : segments) {
    // Going to and fro in a file of many segments may mean expanding it again and again.
    if (segment.second.offset != 0) {
      if (packed.insert(segment.second.path).second) sample.push_back(&segment);
      continue;
    }
    if (index++ % (segments.size() / kSpread + 1) == 0) sample.push_back(&segment);
    const std::string_view path = segment.second.path;
    auto& ends = groups[{segment.first.timeline, path.substr(0, path.rfind('/') + 1)}];
    ends = {ends.first == nullptr ? &segment : ends.first, &segment};
  }
  index = 0;
  for (const auto& [group, ends] : groups) {
    if (index++ % (groups.size() / kMaxSamples + 1) != 0 && index != groups.size()) continue;
    for (const Segment* end : {ends.first, ends.second}) {
      if (std::ranges::find(sample, end) == sample.end()) sample.push_back(end);
    }
  }
  if (cluster == nullptr) return sample;
  const DataDirectory::RedoPoint redo = cluster->redo_point();
  const auto [first, end] =
      segments.equal_range(SegmentId::At(redo.timeline, redo.lsn, cluster->control().segment_size));
  for (auto twin = first; twin != end; ++twin) {
    if (twin->second.offset == 0) sample.push_back(&*twin);
  }
  return sample;
}

// For a segment whose first page is gone: any other page gives the version, and its address
// against the file's name gives the segment size.
std::optional<WalFormat> FormatFromLaterPage(InputFile& file, SegmentId id, Task& task) {
  std::optional<WalFormat> format;
  bool whole = true;
  for (uint64_t offset = kWalPageSize; offset < kMaxSegmentSize; offset += kWalPageSize) {
    task.ThrowIfCancelled();
    const PageHeader header = ReadHeader(file, offset, &whole);
    if (!whole) break;
    const Release* release = Mark::PageMagic(header.magic).release();
    for (uint32_t size = kMaxSegmentSize;
         release != nullptr && size >= kMinSegmentSize && size > offset; size /= 2) {
      if (id.Start(size) + offset == header.address)
        format = {release->version, header.magic, size, 0};
    }
    // A name that ends in zeros fits every size, so then the last page decides.
    if (format && id.low != 0) break;
  }
  return format;
}

WalFormat FormatOf(const PageHeader& header, const std::string& path, std::optional<int> assumed,
                   Task& task) {
  const Mark mark = Mark::PageMagic(header.magic);
  const Release* release = mark.ReadAs(assumed);
  if (release == nullptr) throw mark.Unsupported(path);
  if (mark.release() == nullptr) {
    task.Warn(Concat("reading WAL with the unknown page magic 0x", Hex(header.magic, 4),
                     " as version ", release->version,
                     ". Records whose layout has changed may be misread."));
  }
  if (header.page_size != kWalPageSize) {
    throw Error(ErrorCode::kUnsupported, path, " has WAL pages of ", header.page_size,
                " bytes. Only builds with 8 kB pages are supported.");
  }
  return {release->version, header.magic, header.segment_size, header.system_id};
}

}  // namespace

Error MixedClusters(std::string_view path, uint64_t system_id, std::string_view other_path,
                    uint64_t other_system_id) {
  return Error(ErrorCode::kMixedClusters, "these files belong to two clusters: ", path,
               " has the system identifier ", system_id, ", and ", other_path, " has ",
               other_system_id, ". Give the files of one cluster only.");
}

Identity IdentifySegments(const WalListing::Segments& segments, const DataDirectory* cluster,
                          std::optional<int> assume_version, Task& task) {
  std::optional<Identity> identity;
  // One bad file is for the reader to report, if it ever gets there.
  std::exception_ptr first_failure;
  std::optional<Identity> foreign;
  bool archive_has_ours = false;
  for (const Segment* segment : Sample(segments, cluster)) {
    task.ThrowIfCancelled();
    Identity found{{}, segment->second.Name()};
    try {
      const std::shared_ptr<InputFile> file = OpenWalFile(segment->second.path);
      const auto header = file ? ReadLongHeader(*file, segment->second.offset) : std::nullopt;
      if (!header) continue;
      found.format = FormatOf(*header, found.path, assume_version, task);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
      continue;
    }
    if (cluster != nullptr && found.format.system_id != cluster->control().system_id) {
      foreign = found;
      continue;
    }
    archive_has_ours |= !segment->second.in_data_directory;
    if (!identity) identity = found;
    if (identity->format.system_id != found.format.system_id) {
      throw MixedClusters(identity->path, identity->format.system_id, found.path,
                          found.format.system_id);
    }
  }
  // After pg_upgrade an archive holds two clusters' WAL. One that holds only another's is a
  // mistake.
  if (foreign && !archive_has_ours) {
    throw MixedClusters(cluster->path(), cluster->control().system_id, foreign->path,
                        foreign->format.system_id);
  }
  if (identity) return *identity;
  if (first_failure) std::rethrow_exception(first_failure);

  const auto& [id, segment] = *segments.begin();
  InputFile file(File::Open(segment.path));
  if (const auto format = FormatFromLaterPage(file, id, task)) return {*format, segment.path};
  throw Foreign(file, segment.offset, segment.Name()).value_or(NotWal(file));
}

}  // namespace walahead
