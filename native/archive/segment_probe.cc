#include "archive/segment_probe.h"

#include <exception>
#include <vector>

namespace walahead {
namespace {

using Segment = WalListing::Segments::value_type;

// Magic numbers count up slowly; every release since 8.0 has had one in this range.
bool LooksLikeMagic(uint16_t magic) { return magic >= 0xD050 && magic < 0xD400; }

std::optional<int> VersionOf(uint16_t magic) {
  for (const Release& release : kReleases) {
    if (release.page_magic == magic) return release.version;
  }
  return std::nullopt;
}

PageHeader ReadHeader(InputFile& file, uint64_t offset, bool* whole = nullptr) {
  PageHeader header{};
  const size_t got = file.ReadAt(offset, std::as_writable_bytes(std::span(&header, 1)));
  if (whole != nullptr) *whole = got == sizeof header;
  return header;
}

Error UnsupportedMagic(const std::string& path, uint16_t magic) {
  const bool newer = magic > std::rbegin(kReleases)->page_magic;
  return Error(ErrorCode::kUnsupported, path, " has the page magic 0x", Hex(magic, 4),
               ", and only WAL of PostgreSQL 13 to 18 is supported. ",
               newer ? "For a development version, try --assume-version 18."
                     : "Read it with that version's pg_waldump.");
}

// Any one file shows two clusters only against another, so take both ends of every timeline and
// folder, and some files evenly between.
std::vector<const Segment*> Sample(const WalListing::Segments& segments) {
  constexpr size_t kSpread = 8;
  constexpr size_t kMaxSamples = 64;
  std::map<std::pair<Timeline, std::string_view>, std::pair<const Segment*, const Segment*>> groups;
  std::vector<const Segment*> sample;
  size_t index = 0;
  for (const Segment& segment : segments) {
    if (segment.second.offset != 0) continue;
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
    const auto version = VersionOf(header.magic);
    for (uint32_t size = kMaxSegmentSize; version && size >= kMinSegmentSize && size > offset;
         size /= 2) {
      if (id.Start(size) + offset == header.address) format = {*version, header.magic, size, 0};
    }
    // A name that ends in zeros fits every size, so then the last page decides.
    if (format && id.low != 0) break;
  }
  return format;
}

WalFormat FormatOf(const PageHeader& header, const std::string& path, std::optional<int> assumed,
                   Task& task) {
  std::optional<int> version = VersionOf(header.magic);
  if (!version && assumed && header.magic > std::rbegin(kReleases)->page_magic) {
    version = assumed;
    task.Warn(Concat("reading WAL with the unknown page magic 0x", Hex(header.magic, 4),
                     " as version ", *assumed,
                     ". Records whose layout has changed may be misread."));
  }
  if (!version) throw UnsupportedMagic(path, header.magic);
  if (header.page_size != kWalPageSize) {
    throw Error(ErrorCode::kUnsupported, path, " has WAL pages of ", header.page_size,
                " bytes. Only builds with 8 kB pages are supported.");
  }
  return {*version, header.magic, header.segment_size, header.system_id};
}

}  // namespace

std::optional<PageHeader> ReadLongHeader(InputFile& file, uint64_t offset) {
  const PageHeader header = ReadHeader(file, offset);
  const bool valid = LooksLikeMagic(header.magic) && header.has(PageHeader::kLong) &&
                     IsSegmentSize(header.segment_size) &&
                     header.address % header.segment_size == 0;
  return valid ? std::optional(header) : std::nullopt;
}

Error NotWal(InputFile& file) {
  bool whole = false;
  const PageHeader header = ReadHeader(file, 0, &whole);
  if (LooksLikeMagic(header.magic) && !VersionOf(header.magic)) {
    return UnsupportedMagic(file.path(), header.magic);
  }
  std::string why =
      Concat("it begins with 0x", Hex(header.magic, 4), ", not with a segment's header");
  if (header.magic == 0) why = "it begins with zeros";
  if (!whole) why = "it is empty or too short";
  if (file.damaged()) why = Concat("its ", CodecName(file.codec()), " data is damaged");
  return Error(ErrorCode::kBadInput, file.path(), " is not WAL: ", why,
               ". Give a data directory, a folder of WAL, segment files, a trace or a dump.");
}

Error MixedClusters(std::string_view path, uint64_t system_id, std::string_view other_path,
                    uint64_t other_system_id) {
  return Error(ErrorCode::kMixedClusters, "these files belong to two clusters: ", path,
               " has the system identifier ", system_id, ", and ", other_path, " has ",
               other_system_id, ". Give the files of one cluster only.");
}

Identity IdentifySegments(const WalListing::Segments& segments, std::optional<int> assume_version,
                          Task& task) {
  std::optional<Identity> identity;
  // One bad file is for the reader to report, if it ever gets there.
  std::exception_ptr first_failure;
  for (const Segment* segment : Sample(segments)) {
    task.ThrowIfCancelled();
    Identity found{{}, segment->second.path};
    try {
      InputFile file(File::Open(found.path));
      const auto header = ReadLongHeader(file, 0);
      if (!header) continue;
      found.format = FormatOf(*header, found.path, assume_version, task);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
      continue;
    }
    if (!identity) identity = found;
    if (identity->format.system_id != found.format.system_id) {
      throw MixedClusters(identity->path, identity->format.system_id, found.path,
                          found.format.system_id);
    }
  }
  if (identity) return *identity;
  if (first_failure) std::rethrow_exception(first_failure);

  const auto& [id, segment] = *segments.begin();
  InputFile file(File::Open(segment.path));
  if (const auto format = FormatFromLaterPage(file, id, task)) return {*format, segment.path};
  throw NotWal(file);
}

}  // namespace walahead
