#include "archive/tar_reader.h"

#include <algorithm>

#include "walahead/base/error.h"
#include "walahead/base/types.h"

namespace walahead {
namespace {

constexpr size_t kBlock = 512;
// Offsets are added to freely, so keep them far from wrapping.
constexpr uint64_t kMaxOffset = uint64_t{1} << 60;

struct Field {
  size_t at;
  size_t length;

  std::string_view In(std::string_view header) const { return header.substr(at, length); }
};

constexpr Field kName{0, 100};
constexpr Field kSize{124, 12};
constexpr Field kChecksum{148, 8};
// In the POSIX format alone, a long path begins in a field of its own.
constexpr Field kFormat{257, 6};
constexpr Field kPrefix{345, 155};
constexpr size_t kKindAt = 156;
// GNU tar's own header says that more of a sparse file's map follows.
constexpr size_t kMapGoesOnAt = 482;
constexpr size_t kMoreMapAt = 504;

std::string_view UpToZero(std::string_view text) { return text.substr(0, text.find('\0')); }

// In octal, or from 8 GB on in binary, after a first byte of 0x80.
std::optional<uint64_t> NumberIn(std::string_view field) {
  if (field[0] != '\x80') {
    field = UpToZero(field.substr(std::min(field.find_first_not_of(' '), field.size())));
    return ParseInteger<uint64_t>(field.substr(0, field.find(' ')), 8);
  }
  uint64_t value = 0;
  for (const unsigned char digit : field.substr(1)) {
    if (value > kMaxOffset >> 8) return std::nullopt;
    value = value << 8 | digit;
  }
  return value;
}

bool IsHeader(std::string_view block) {
  uint64_t sum = 0;
  for (size_t i = 0; i < kBlock; ++i)
    sum += i - kChecksum.at < kChecksum.length ? ' ' : static_cast<unsigned char>(block[i]);
  return NumberIn(kChecksum.In(block)) == sum;
}

}  // namespace

bool IsTar(InputFile& file) {
  std::string block(kBlock, '\0');
  return file.ReadAt(0, std::as_writable_bytes(std::span(block))) == kBlock && IsHeader(block);
}

void TarReader::Reject(std::string_view problem) const {
  throw Error(ErrorCode::kBadInput, file_.path(), ", byte ", at_, ": ", problem,
              ". Copy the file again, or unpack what tar can read of it.");
}

std::string TarReader::Read(uint64_t offset, uint64_t length) {
  if (length > kMaxNameBytes)
    Reject(Concat("a name or a header is beyond the limit of ", FormatBytes(kMaxNameBytes)));
  std::string bytes(length, '\0');
  if (file_.ReadAt(offset, std::as_writable_bytes(std::span(bytes))) == length) return bytes;
  Reject(file_.damaged() ? Concat("its ", CodecName(file_.codec()), " data is damaged")
                         : "the tar file is cut short");
}

// Each record is "<its length> <key>=<value>\n".
void TarReader::ApplyExtendedHeader(std::string_view records, Member& member) const {
  while (!records.empty()) {
    const size_t space = records.find(' ');
    const size_t length = ParseInteger<size_t>(records.substr(0, space)).value_or(0);
    if (length > records.size() || length < 2 || length - 2 < space)
      Reject("an extended header is invalid");
    const std::string_view record = records.substr(space + 1, length - space - 2);
    const std::string_view value = record.substr(record.find('=') + 1);
    if (record.starts_with("path=") || record.starts_with("GNU.sparse.name=")) member.path = value;
    if (record.starts_with("size=")) member.length = ParseInteger<uint64_t>(value).value_or(0);
    member.indirect |= record.starts_with("GNU.sparse.");
    records.remove_prefix(length);
  }
}

std::optional<TarReader::Member> TarReader::Next() {
  for (Member member{};;) {
    const std::string header = Read(at_, kBlock);
    if (std::ranges::all_of(header, [](char c) { return c == '\0'; })) return std::nullopt;
    const std::optional<uint64_t> size =
        IsHeader(header) ? NumberIn(kSize.In(header)) : std::nullopt;
    if (!size) Reject("there is no tar header here");
    const char kind = header[kKindAt];
    uint64_t start = at_ + kBlock;
    for (bool more = kind == 'S' && header[kMapGoesOnAt] != 0; more; start += kBlock)
      more = Read(start, kBlock)[kMoreMapAt] != 0;

    // These describe the member that comes next.
    const bool is_preface = kind == 'L' || kind == 'K' || kind == 'x';
    if (kind == 'L') member.path = UpToZero(Read(start, *size));
    if (kind == 'x') ApplyExtendedHeader(Read(start, *size), member);
    const uint64_t length = is_preface || member.length == 0 ? *size : member.length;
    if (length > kMaxOffset - std::min(start, kMaxOffset)) Reject("a size is impossible");
    at_ = start + AlignUp(length, kBlock);
    if (is_preface) continue;
    const bool indirect = kind == '1' || kind == '2' || kind == 'S';
    if (kind == '0' || kind == '\0' || kind == '5' || indirect) {
      const std::string_view prefix =
          UpToZero(kFormat.In(header)) == "ustar" ? UpToZero(kPrefix.In(header)) : "";
      if (member.path.empty())
        member.path = Concat(prefix, prefix.empty() ? "" : "/", UpToZero(kName.In(header)));
      return Member{member.path, start, length, member.indirect || indirect, kind == '5'};
    }
    member = {};
  }
}

}  // namespace walahead
