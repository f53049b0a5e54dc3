#include "archive/segment_file.h"

#include <algorithm>

namespace walahead {
namespace {

using namespace std::string_view_literals;

std::string HeadOf(InputFile& file, uint64_t offset) {
  std::string head(64, '\0');
  head.resize(file.ReadAt(offset, std::as_writable_bytes(std::span(head))));
  return head;
}

// What another program has made of the file.
std::optional<std::string> Wrapping(std::string_view head) {
  static constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"Salted__", "is encrypted, as by OpenSSL or pgBackRest"},
      {"-----BEGIN PGP", "is encrypted with OpenPGP"},
      {"age-encryption", "is encrypted with age"},
      {"-----BEGIN AGE", "is encrypted with age"},
      {"\x89LZO", "is compressed with lzop"},
      {"\x1F\x9D", "is compressed with compress"},
      {"LZIP", "is compressed with lzip"},
      {"PK\x03\x04", "is a zip archive"},
      {"7z\xBC\xAF", "is a 7z archive"},
  };
  for (const auto& [signature, what] : kSignatures) {
    if (head.starts_with(signature)) return std::string(what);
  }
  if (const Codec inner = CodecByMagic(head); inner != Codec::kNone)
    return Concat("is compressed with ", CodecName(inner), " inside another layer");
  return std::nullopt;
}

// The packets with which an OpenPGP message begins have no more of a signature than their first
// byte.
bool MayBeOpenPgp(std::string_view head) {
  return "\x84\x85\x8C\xC1\xC3"sv.find(head[0]) != std::string_view::npos;
}

bool MayBeWal(std::string_view head) {
  const auto magic = head.size() < 2 ? 0 : Load<uint16_t>(std::as_bytes(std::span(head)).data());
  return magic == 0 || LooksLikePageMagic(magic);
}

}  // namespace

std::optional<PageHeader> ReadLongHeader(InputFile& file, uint64_t offset) {
  PageHeader header{};
  file.ReadAt(offset, std::as_writable_bytes(std::span(&header, 1)));
  const bool valid = LooksLikePageMagic(header.magic) && header.has(PageHeader::kLong) &&
                     IsSegmentSize(header.segment_size) &&
                     header.address % header.segment_size == 0;
  return valid ? std::optional(header) : std::nullopt;
}

bool BeginsAsSegment(InputFile& file) {
  return ReadLongHeader(file, 0) || HeadOf(file, 0).starts_with("\0\0"sv);
}

std::shared_ptr<InputFile> OpenWalFile(const std::string& path) {
  std::optional<File> opened = File::OpenIfExists(path);
  if (!opened) return nullptr;
  auto file = std::make_shared<InputFile>(std::move(*opened));
  const bool plain = file->codec() == Codec::kNone;
  if (plain ? MayBeWal(HeadOf(*file, 0))
            : file->codec() != Codec::kBrotli || ReadLongHeader(*file, 0)) {
    return file;
  }
  try {
    auto other =
        std::make_shared<InputFile>(File::Open(path), plain ? Codec::kBrotli : Codec::kNone);
    return ReadLongHeader(*other, 0) ? other : file;
  } catch (const Error&) {
    // With no library to try, it stays a file that is not known.
    return file;
  }
}

std::optional<Error> Foreign(InputFile& file, uint64_t offset, std::string_view name) {
  const std::string head = HeadOf(file, offset);
  if (const auto wrapping = Wrapping(head)) {
    return Error(ErrorCode::kMissingCodec, name, " ", *wrapping,
                 ". Unpack it first, or have the restore command do so.");
  }
  if (MayBeWal(head)) return std::nullopt;
  const bool text = std::ranges::all_of(head, [](char c) { return c >= '\t' && c <= '~'; });
  return Error(
      ErrorCode::kBadInput, name, " is not WAL: it ",
      text ? "is text, such as an error page"
      : MayBeOpenPgp(head)
          ? "seems to be encrypted with OpenPGP"
          : "seems to be encrypted, damaged, or compressed in a way that is not known here",
      ". Put the segment itself in its place.");
}

Error DamagedFile(std::string_view name, std::string_view problem) {
  return Error(ErrorCode::kWalDamaged, name, ": ", problem,
               ". Restore it, or remove it if the WAL is to end before it.");
}

Error NotWal(InputFile& file) {
  const std::string head = HeadOf(file, 0);
  if (Wrapping(head)) return *Foreign(file, 0, file.path());
  PageHeader header{};
  const size_t got = file.ReadAt(0, std::as_writable_bytes(std::span(&header, 1)));
  const Mark mark = Mark::PageMagic(header.magic);
  if (LooksLikePageMagic(header.magic) && mark.release() == nullptr)
    return mark.Unsupported(file.path());
  std::string why =
      Concat("it begins with 0x", Hex(header.magic, 4), ", not with a segment's header");
  if (header.magic == 0) why = "it begins with zeros";
  if (got < sizeof header) why = "it is empty or too short";
  if (file.damaged()) why = Concat("its ", CodecName(file.codec()), " data is damaged");
  return Error(
      ErrorCode::kBadInput, file.path(), " is not WAL: ", why,
      ". Give a data directory, a folder of WAL, segment files or a trace; or, as text, the "
      "output of dump, pg_waldump or pg_walinspect, JSON Lines, or a table whose header has a "
      "\"block\" or \"lsn\" column.");
}

uint64_t WrittenBytes(InputFile& file, const FilePart& part, Lsn start, uint32_t segment_size,
                      bool quick) {
  const auto written_in = [&](uint64_t number) -> size_t {
    const uint64_t at = number * kWalPageSize;
    std::array<std::byte, kWalPageSize> page{};
    if (at < part.length) file.ReadAt(part.offset + at, page);
    if (Load<PageHeader>(page.data()).address != start + at) return 0;
    return page.rend() - std::find_if(page.rbegin(), page.rend(),
                                      [](std::byte each) { return each != std::byte{0}; });
  };
  const bool by_halves = quick && file.codec() == Codec::kNone;
  uint64_t bytes = 0;
  for (uint64_t low = 0, high = segment_size / kWalPageSize; low < high;) {
    const uint64_t number = by_halves ? (low + high) / 2 : low;
    if (const size_t written = written_in(number); written == 0) {
      high = number;
    } else {
      bytes = number * kWalPageSize + written;
      low = number + 1;
    }
  }
  return bytes;
}

}  // namespace walahead
