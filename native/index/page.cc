#include "walahead/index/page.h"

#include <algorithm>

namespace walahead {
namespace {

// 8 kB, layout version 4.
constexpr uint16_t kSizeAndVersion = 0x2004;

// The checksum reads the page as rows of 32 words, and hashes each column from a seed of its own.
constexpr size_t kColumns = 32;
constexpr size_t kRowBytes = kColumns * sizeof(uint32_t);
constexpr uint32_t kSeeds[kColumns] = {
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756};
constexpr uint32_t kFnvPrime = 16777619;

using Lanes = uint32_t __attribute__((vector_size(32)));
constexpr size_t kVectors = kRowBytes / sizeof(Lanes);

__attribute__((always_inline)) inline void MixRow(Lanes (&sums)[kVectors], const std::byte* row) {
#pragma GCC unroll 4
  for (size_t i = 0; i < kVectors; ++i) {
    Lanes words;
    std::memcpy(&words, row + i * sizeof words, sizeof words);
    words ^= sums[i];
    sums[i] = (words * kFnvPrime) ^ (words >> 17);
  }
}

__attribute__((always_inline)) inline uint32_t HashPage(PageBytes page) {
  Lanes sums[kVectors];
  std::memcpy(sums, kSeeds, sizeof sums);

  std::byte row[kRowBytes];
  std::memcpy(row, page.data(), kRowBytes);
  Store<uint16_t>(row + 8, 0);  // The checksum itself.
  MixRow(sums, row);
  for (size_t at = kRowBytes; at < kBlockSize; at += kRowBytes) MixRow(sums, &page[at]);
  std::memset(row, 0, kRowBytes);
  MixRow(sums, row);
  MixRow(sums, row);

  uint32_t columns[kColumns];
  std::memcpy(columns, sums, sizeof columns);
  uint32_t hash = 0;
  for (const uint32_t column : columns) hash ^= column;
  return hash;
}

#ifdef __x86_64__
// Baseline x86-64 has no instruction that multiplies 32-bit lanes.
__attribute__((target("avx2"))) uint32_t HashPageAvx2(PageBytes page) { return HashPage(page); }
#endif

uint32_t FastestHash(PageBytes page) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return HashPageAvx2(page);
#endif
  return HashPage(page);
}

}  // namespace

uint16_t PageChecksum(PageBytes page, BlockNumber block) {
  return static_cast<uint16_t>((FastestHash(page) ^ block) % 65535 + 1);
}

void VerifyPage(PageBytes page, const PageOrigin& origin, bool checksums) {
  const DataPageHeader header(page);
  if (header.size_and_version != kSizeAndVersion || header.lower < DataPageHeader::kSize ||
      header.lower > header.upper || header.upper > header.special || header.special > kBlockSize) {
    if (std::ranges::all_of(page, [](std::byte byte) { return byte == std::byte{0}; })) return;
    throw origin.Damaged("the page header is invalid");
  }
  if (!checksums || header.checksum == 0) return;
  const uint16_t computed = PageChecksum(page, origin.block);
  if (computed != header.checksum) {
    throw origin.Damaged("the page is torn or corrupt: its checksum is ", header.checksum,
                         " but its contents give ", computed,
                         Spelled(" (use --no-checksums if the cluster's have been disabled)"));
  }
}

}  // namespace walahead
