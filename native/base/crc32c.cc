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
// With carry-less multiplication of whole vectors, 64 bytes are folded onto the next 64 in about
// the time that the instruction takes for 16. Long input is four such streams.
constexpr size_t kMinFoldedBytes = 48;
constexpr size_t kMinLongBytes = 512;
#define WALAHEAD_FOLD_TARGET __attribute__((target("sse4.2,avx512f,avx512bw,vpclmulqdq")))

const bool kCanFold =
    kHasInstructions && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("vpclmulqdq");

// x^power modulo the polynomial, bit-reflected as the CRC is.
constexpr int64_t PowerOfX(size_t power) {
  uint32_t value = 0x80000000;
  for (; power > 0; --power) value = (value >> 1) ^ ((value & 1) * kPolynomial);
  return value;
}

// What moves 16 bytes this far forward, and keeps the CRC. A product comes out 33 bits further on,
// and the low half lies 64 bits behind the high one.
template <size_t kDistance>
constexpr int64_t kLow = PowerOfX(kDistance * 8 + 31);
template <size_t kDistance>
constexpr int64_t kHigh = PowerOfX(kDistance * 8 - 33);

WALAHEAD_FOLD_TARGET inline __m512i FoldBy(__m512i factors, __m512i from, __m512i onto) {
  constexpr int kXorOfThree = 0x96;
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(from, factors, 0x00),
                                   _mm512_clmulepi64_epi128(from, factors, 0x11), onto,
                                   kXorOfThree);
}

template <size_t kDistance>
WALAHEAD_FOLD_TARGET inline __m512i Fold(__m512i from, __m512i onto) {
  return FoldBy(
      _mm512_set4_epi64(kHigh<kDistance>, kLow<kDistance>, kHigh<kDistance>, kLow<kDistance>), from,
      onto);
}

// Folds the first three quarters onto the last.
WALAHEAD_FOLD_TARGET inline uint64_t CrcOf(__m512i all) {
  const __m512i factors =
      _mm512_set_epi64(0, 0, kHigh<16>, kLow<16>, kHigh<32>, kLow<32>, kHigh<48>, kLow<48>);
  const __m512i moved = FoldBy(factors, all, _mm512_maskz_mov_epi64(0xC0, all));
  const __m256i half = _mm512_maskz_extracti64x4_epi64(0xF, moved, 0) ^
                       _mm512_maskz_extracti64x4_epi64(0xF, moved, 1);
  const __m128i last = _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  return _mm_crc32_u64(_mm_crc32_u64(0, _mm_cvtsi128_si64(last)), _mm_extract_epi64(last, 1));
}

// What becomes of the initial value over each length.
constexpr std::array<uint32_t, kMinLongBytes> kInitialAfter = [] {
  std::array<uint32_t, kMinLongBytes> values{0xFFFFFFFF};
  for (size_t i = 1; i < values.size(); ++i) values[i] = AddByte(values[i - 1], 0);
  return values;
}();

// Zeros in front leave a CRC of zero as it is, so they pad the input to whole vectors. The bytes
// that are masked out are not read.
WALAHEAD_FOLD_TARGET uint32_t ShortFoldedCrc32c(Bytes first, Bytes second) {
  const size_t padding = -first.size() % 64;
  const std::byte* const end = first.data() + first.size();
  const std::byte* at = first.data() - padding;
  __m512i all = _mm512_maskz_loadu_epi8(~uint64_t{0} << padding, at);
  for (at += 64; at < end; at += 64) all = Fold<64>(all, _mm512_loadu_si512(at));
  const uint64_t crc = CrcOf(all) ^ kInitialAfter[first.size()];
  // With the length of a record's header known, this is three instructions.
  constexpr size_t kHeaderBytes = 20;
  return ~static_cast<uint32_t>(second.size() == kHeaderBytes
                                    ? Extend(crc, second.first<kHeaderBytes>())
                                    : Extend(crc, second));
}

WALAHEAD_FOLD_TARGET uint32_t LongFoldedCrc32c(Bytes first, Bytes second) {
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
  return ~static_cast<uint32_t>(Extend(Extend(CrcOf(a), {at, end}), second));
}
#endif

}  // namespace

uint32_t PortableCrc32c(Bytes first, Bytes second) {
  return ~ExtendPortably(ExtendPortably(0xFFFFFFFF, first), second);
}

uint32_t Crc32c(Bytes first, Bytes second) {
#ifdef WALAHEAD_FOLD_TARGET
  if (first.size() >= kMinFoldedBytes && kCanFold)
    return (first.size() < kMinLongBytes ? ShortFoldedCrc32c : LongFoldedCrc32c)(first, second);
#endif
#ifdef WALAHEAD_CRC_TARGET
  if (kHasInstructions) return HardwareCrc32c(first, second);
#endif
  return PortableCrc32c(first, second);
}

}  // namespace walahead
