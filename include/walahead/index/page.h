// What all of PostgreSQL's data pages have in common: a header, line pointers and a checksum.
#pragma once

#include <span>
#include <string_view>

#include "walahead/base/bytes.h"
#include "walahead/base/error.h"
#include "walahead/base/types.h"

namespace walahead {

using PageBytes = std::span<const std::byte, kBlockSize>;

// A row's place in the heap. Offsets count line pointers from 1.
struct Tid {
  BlockNumber block = 0;
  uint16_t offset = 0;

  friend auto operator<=>(const Tid&, const Tid&) = default;
};

inline constexpr size_t kTidSize = 6;

inline Tid LoadTid(const std::byte* at) {
  return {(BlockNumber{Load<uint16_t>(at)} << 16) | Load<uint16_t>(at + 2), Load<uint16_t>(at + 4)};
}

// Where a page came from: for its checksum, and for messages.
struct PageOrigin {
  std::string_view path;
  BlockNumber block = 0;

  template <typename... Parts>
  Error Damaged(const Parts&... what) const {
    return Error(ErrorCode::kBadInput, path, ", block ", block, ": ", what...,
                 ". If the server is running, checkpoint or stop it and try again; otherwise the "
                 "file is damaged.");
  }
};

struct DataPageHeader {
  static constexpr size_t kSize = 24;
  static constexpr size_t kLinePointerSize = 4;

  explicit DataPageHeader(PageBytes page)
      : checksum(Load<uint16_t>(&page[8])),
        lower(Load<uint16_t>(&page[12])),
        upper(Load<uint16_t>(&page[14])),
        special(Load<uint16_t>(&page[16])),
        size_and_version(Load<uint16_t>(&page[18])) {}

  unsigned line_pointers() const { return lower < kSize ? 0 : (lower - kSize) / kLinePointerSize; }

  uint16_t checksum;
  // The free space lies between these two.
  uint16_t lower;
  uint16_t upper;
  uint16_t special;
  uint16_t size_and_version;
};

struct LinePointer {
  enum class State : uint8_t { kUnused, kNormal, kRedirect, kDead };

  // `number` is from 1 to the line_pointers() of a verified page.
  LinePointer(PageBytes page, unsigned number) {
    const auto word = Load<uint32_t>(
        &page[DataPageHeader::kSize + (number - 1) * DataPageHeader::kLinePointerSize]);
    offset = word & 0x7FFF;
    state = static_cast<State>((word >> 15) & 3);
    length = word >> 17;
  }

  // Of a redirect, the number of the line pointer that it leads to.
  size_t offset;
  size_t length;
  State state;
};

// Never 0. `block` counts from the start of the fork, not of the 1 GB file.
uint16_t PageChecksum(PageBytes page, BlockNumber block);

// Throws unless the page is all zeros or has a sound header. With `checksums`, a page that carries
// a checksum must also match it; a cluster without data checksums leaves the field 0.
void VerifyPage(PageBytes page, const PageOrigin& origin, bool checksums);

}  // namespace walahead
