#include "base/crc32c.h"

#include <array>

#if defined(__x86_64__)
#include <immintrin.h>
#define WALAHEAD_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define WALAHEAD_CRC_TARGET __attribute__((target("+crc")))
#endif

namespace walahead {
namespace {

constexpr uint32_t kPolynomial = 0x82F63B78;

using Table = std::array<uint32_t, 256>;

constexpr Table kByteTable = [] {
  Table table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * kPolynomial);
    table[byte] = crc;
  }
  return table;
}();

constexpr uint32_t AddByte(uint32_t crc, uint8_t byte) {
  return (crc >> 8) ^ kByteTable[(crc ^ byte) & 0xFF];
}

// Advances a CRC over kBytes zeros. That is linear in the CRC, so four look-ups do it.
template <size_t kBytes>
uint32_t AddZeros(uint32_t crc) {
  static constexpr std::array<Table, 4> kTables = [] {
    std::array<Table, 4> tables{};
    for (int bit = 0; bit < 32; ++bit) {
      uint32_t advanced = 1U << bit;
      for (size_t i = 0; i < kBytes; ++i) advanced = AddByte(advanced, 0);
      for (uint32_t byte = 0; byte < 256; ++byte) {
        if ((byte >> (bit % 8)) & 1) tables[bit / 8][byte] ^= advanced;
      }
    }
    return tables;
  }();
  return kTables[0][crc & 0xFF] ^ kTables[1][(crc >> 8) & 0xFF] ^ kTables[2][(crc >> 16) & 0xFF] ^
         kTables[3][crc >> 24];
}

uint32_t ExtendPortably(uint32_t crc, Bytes bytes) {
  for (; bytes.size() >= 4; bytes = bytes.subspan(4)) {
    crc = AddZeros<4>(crc ^ Load<uint32_t>(bytes.data()));
  }
  for (const std::byte byte : bytes) crc = AddByte(crc, static_cast<uint8_t>(byte));
  return crc;
}

#if defined(__x86_64__)
bool HasInstructions() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("sse4.2");
}
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint64_t v) { return _mm_crc32_u64(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint32_t v) { return _mm_crc32_u32(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint16_t v) { return _mm_crc32_u16(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint8_t v) { return _mm_crc32_u8(crc, v); }
#elif defined(__aarch64__)
bool HasInstructions() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint64_t v) { return __crc32cd(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint32_t v) { return __crc32cw(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint16_t v) { return __crc32ch(crc, v); }
WALAHEAD_CRC_TARGET inline uint64_t Add(uint64_t crc, uint8_t v) { return __crc32cb(crc, v); }
#endif

#ifdef WALAHEAD_CRC_TARGET
// The instruction takes three cycles but can start on every one, so long input is summed as three
// interleaved streams of this many bytes, which are then joined.
constexpr size_t kStreamBytes = 336;

template <typename Word>
WALAHEAD_CRC_TARGET inline void AddTail(uint64_t& crc, const std::byte*& at, size_t left) {
  if ((left & sizeof(Word)) == 0) return;
  crc = Add(crc, Load<Word>(at));
  at += sizeof(Word);
}

WALAHEAD_CRC_TARGET __attribute__((always_inline)) inline uint64_t Extend(uint64_t crc,
                                                                          Bytes bytes) {
  const std::byte* at = bytes.data();
  size_t left = bytes.size();
  for (; left >= 3 * kStreamBytes; at += 3 * kStreamBytes, left -= 3 * kStreamBytes) {
    uint64_t second = 0;
    uint64_t third = 0;
    for (size_t i = 0; i < kStreamBytes; i += 8) {
      crc = Add(crc, Load<uint64_t>(at + i));
      second = Add(second, Load<uint64_t>(at + kStreamBytes + i));
      third = Add(third, Load<uint64_t>(at + 2 * kStreamBytes + i));
    }
    crc = AddZeros<kStreamBytes>(AddZeros<kStreamBytes>(crc) ^ second) ^ third;
  }
  for (; left >= 8; at += 8, left -= 8) crc = Add(crc, Load<uint64_t>(at));
  AddTail<uint32_t>(crc, at, left);
  AddTail<uint16_t>(crc, at, left);
  AddTail<uint8_t>(crc, at, left);
  return crc;
}

WALAHEAD_CRC_TARGET uint32_t HardwareCrc32c(Bytes first, Bytes second) {
  return ~static_cast<uint32_t>(Extend(Extend(0xFFFFFFFF, first), second));
}

const bool kHasInstructions = HasInstructions();
#endif

#if defined(__x86_64__)
// With carry-less multiplication of whole vectors, 256 bytes are folded onto the next 256 at a
// time, which is some four times as fast again. That pays from about this length.
constexpr size_t kMinFoldedBytes = 512;
#define WALAHEAD_FOLD_TARGET __attribute__((target("sse4.2,avx512f,vpclmulqdq")))

const bool kCanFold =
    kHasInstructions && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq");

// x^power modulo the polynomial, bit-reflected as the CRC is.
constexpr int64_t PowerOfX(size_t power) {
  uint32_t value = 0x80000000;
  for (; power > 0; --power) value = (value >> 1) ^ ((value & 1) * kPolynomial);
  return value;
}

// Moves each 16 bytes of `from` kDistance bytes forward, which keeps the CRC, and adds `onto`.
template <size_t kDistance>
WALAHEAD_FOLD_TARGET inline __m512i Fold(__m512i from, __m512i onto) {
  // A product comes out 33 bits further on, and the low half lies 64 bits behind the high one.
  constexpr int64_t kLow = PowerOfX(kDistance * 8 + 31);
  constexpr int64_t kHigh = PowerOfX(kDistance * 8 - 33);
  constexpr int kXorOfThree = 0x96;
  const __m512i factors = _mm512_set4_epi64(kHigh, kLow, kHigh, kLow);
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(from, factors, 0x00),
                                   _mm512_clmulepi64_epi128(from, factors, 0x11), onto,
                                   kXorOfThree);
}

WALAHEAD_FOLD_TARGET uint32_t FoldedCrc32c(Bytes first, Bytes second) {
  const std::byte* at = first.data();
  const std::byte* const end = at + first.size();
  __m512i a = _mm512_xor_si512(_mm512_loadu_si512(at), _mm512_maskz_set1_epi32(1, -1));
  __m512i b = _mm512_loadu_si512(at + 64);
  __m512i c = _mm512_loadu_si512(at + 128);
  __m512i d = _mm512_loadu_si512(at + 192);
  for (at += 256; end - at >= 256; at += 256) {
    a = Fold<256>(a, _mm512_loadu_si512(at));
    b = Fold<256>(b, _mm512_loadu_si512(at + 64));
    c = Fold<256>(c, _mm512_loadu_si512(at + 128));
    d = Fold<256>(d, _mm512_loadu_si512(at + 192));
  }
  a = Fold<128>(Fold<64>(a, b), Fold<64>(c, d));
  for (; end - at >= 64; at += 64) a = Fold<64>(a, _mm512_loadu_si512(at));
  std::byte folded[64];
  _mm512_storeu_si512(folded, a);
  return ~static_cast<uint32_t>(Extend(Extend(Extend(0, folded), {at, end}), second));
}
#endif

}  // namespace

uint32_t PortableCrc32c(Bytes first, Bytes second) {
  return ~ExtendPortably(ExtendPortably(0xFFFFFFFF, first), second);
}

uint32_t Crc32c(Bytes first, Bytes second) {
#ifdef WALAHEAD_FOLD_TARGET
  if (first.size() >= kMinFoldedBytes && kCanFold) return FoldedCrc32c(first, second);
#endif
#ifdef WALAHEAD_CRC_TARGET
  if (kHasInstructions) return HardwareCrc32c(first, second);
#endif
  return PortableCrc32c(first, second);
}

}  // namespace walahead
