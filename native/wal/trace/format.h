// The trace format, version 1, which docs/trace-format.md describes. Files that have been written
// must open for ever, so nothing here may change without a new version.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/crc32c.h"
#include "walahead/base/bytes.h"
#include "walahead/base/types.h"

namespace walahead::trace {

// The high bit and the line feed show a file that was copied as text.
inline constexpr std::array<char, 8> kMagic = {'\x89', 'W', 'A', 'L', 'T', 'R', 'C', '\n'};
inline constexpr uint32_t kFormatVersion = 1;

struct FileHeader {
  static constexpr uint32_t kHasSizes = 0x1;

  std::array<char, 8> magic = kMagic;
  uint32_t format_version = kFormatVersion;
  uint32_t postgres_version = 0;
  uint64_t system_id = 0;
  Lsn start = 0;
  Lsn end = 0;
  uint64_t records = 0;
  // Frames of records run up to the first of these, and frames of sizes from there to the second.
  uint64_t sizes_offset = 0;
  uint64_t file_length = 0;
  uint32_t segment_size = 0;
  uint32_t flags = 0;
  uint32_t reserved = 0;
  uint32_t crc = 0;
};
static_assert(sizeof(FileHeader) == 80);

// Followed by the frame's columns, deflated.
struct FrameHeader {
  // Its own place in the file, so that frames cannot change places unnoticed.
  uint64_t offset = 0;
  // Records, or relations.
  uint32_t count = 0;
  uint32_t stored_length = 0;
  uint32_t expanded_length = 0;
  uint32_t payload_crc = 0;
  uint32_t reserved = 0;
  uint32_t crc = 0;
};
static_assert(sizeof(FrameHeader) == 32);

// Room for one transaction that drops a million relations.
inline constexpr uint32_t kMaxFrameBytes = uint32_t{16} << 20;
inline constexpr uint32_t kMaxFrameCount = 65536;

// Both headers end in the checksum of what comes before.
template <typename Header>
uint32_t HeaderCrc(const Header& header) {
  return Crc32c(std::as_bytes(std::span(&header, 1)).first(offsetof(Header, crc)));
}

// Like values lie together, since they deflate far better so.
enum Column : uint8_t {
  kGap,
  kSpan,
  kLength,
  kXid,
  kDecodedSize,
  kType,
  kRefCount,
  kEffectCount,
  kRelation,
  kNewRelation,
  kBlock,
  kRefShape,
  kDataLength,
  kImage,
  kEffectShape,
  kForkSize,
  kColumnCount,
};

// A reference's shape: fork in bits 0 and 1, these, and its id from bit 5.
enum RefShape : uint32_t { kRefImage = 0x04, kRefApply = 0x08, kRefInit = 0x10 };
inline constexpr int kRefIdShift = 5;

// An effect's shape: kind in bits 0 to 3, fork in 4 and 5, this, and its reference + 1 from bit 7.
inline constexpr uint32_t kEffectOwnPage = 0x40;
inline constexpr int kEffectForkShift = 4;
inline constexpr int kEffectRefShift = 7;

}  // namespace walahead::trace
