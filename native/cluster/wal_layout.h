// How WAL lies in its files: segments of pages, each page led by a header.
#pragma once

#include <bit>
#include <cstdint>

#include "cluster/releases.h"
#include "walahead/base/types.h"

namespace walahead {

inline constexpr uint32_t kWalPageSize = 8192;
inline constexpr uint32_t kShortHeaderSize = 24;
inline constexpr uint32_t kLongHeaderSize = 40;
inline constexpr uint32_t kMinSegmentSize = uint32_t{1} << 20;
inline constexpr uint32_t kMaxSegmentSize = uint32_t{1} << 30;

constexpr bool IsSegmentSize(uint64_t size) {
  return std::has_single_bit(size) && size >= kMinSegmentSize && size <= kMaxSegmentSize;
}

struct PageHeader {
  enum Flag : uint16_t {
    // The page opens with the rest of a record.
    kContinues = 0x1,
    kLong = 0x2,
  };

  uint16_t magic;
  uint16_t flags;
  Timeline timeline;
  Lsn address;
  // All that is left of the continued record, on this page and later ones.
  uint32_t remaining;
  uint32_t padding;
  // Only a segment's first page has the rest.
  uint64_t system_id;
  uint32_t segment_size;
  uint32_t page_size;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool HasUnknownFlag(const Release& release) const { return flags >= 2 * release.overwrites_flag; }
  bool Overwrites(const Release& release) const { return (flags & release.overwrites_flag) != 0; }
  bool Continues(const Release& release, uint64_t bytes) const {
    return has(kContinues) && !Overwrites(release) && remaining == bytes;
  }
};
static_assert(sizeof(PageHeader) == kLongHeaderSize);

struct RecordHeader {
  // Includes this header, but no page header.
  uint32_t length;
  uint32_t xid;
  Lsn previous;
  uint8_t info;
  uint8_t rmgr;
  uint16_t padding;
  uint32_t crc;
};
inline constexpr uint32_t kRecordHeaderSize = sizeof(RecordHeader);
static_assert(kRecordHeaderSize == 24);

// No server can allocate a longer record.
inline constexpr uint32_t kMaxRecordLength = (uint32_t{1} << 30) - 1;

// What all the WAL of one cluster has in common.
struct WalFormat {
  int version = 0;
  uint32_t page_magic = 0;
  uint32_t segment_size = 0;
  // 0 until a long header has told it.
  uint64_t system_id = 0;

  const Release& release() const { return ReleaseOf(version); }

  uint32_t HeaderSize(Lsn page) const {
    return (page & (segment_size - 1)) == 0 ? kLongHeaderSize : kShortHeaderSize;
  }
};

}  // namespace walahead
