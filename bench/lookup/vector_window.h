// RecentWindow with its search in vector instructions: AVX2 or NEON.
//
// The block numbers have an array of their own, so one instruction compares a whole group of them.
// Only an entry whose block number matches has its full key compared.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#define WALAHEAD_VECTOR __attribute__((target("avx2")))
#else
#include <arm_neon.h>
#define WALAHEAD_VECTOR
#endif

#include <bit>
#include <vector>

#include "prefetch/lookup_timing.h"

namespace walahead::bench {

class VectorWindow {
 public:
  explicit VectorWindow(size_t capacity)
      : blocks_((capacity + kLanes - 1) / kLanes * kLanes, kInvalidBlock), keys_(capacity) {}

  // Whether this processor can run it.
  static bool Supported() {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx2");
#else
    return true;
#endif
  }

  size_t memory_bytes() const {
    return blocks_.size() * sizeof(BlockNumber) + keys_.size() * sizeof(BlockKey);
  }

  WALAHEAD_VECTOR bool Remember(const BlockKey& key, Lsn /*lsn*/) {
    for (size_t group = 0; group < blocks_.size(); group += kLanes) {
      for (unsigned lanes = Matches(&blocks_[group], key.block); lanes != 0; lanes &= lanes - 1) {
        if (keys_[group + std::countr_zero(lanes)] == key) return true;
      }
    }
    SetLane(&blocks_[oldest_ / kLanes * kLanes], oldest_ % kLanes, key.block);
    keys_[oldest_] = key;
    oldest_ = oldest_ + 1 == keys_.size() ? 0 : oldest_ + 1;
    return false;
  }

 private:
  // Matches gives one bit for each lane that holds `block`. SetLane stores the whole group, since
  // the next search would stall if it loaded a group of which only a part had just been stored.
#if defined(__x86_64__)
  static constexpr size_t kLanes = 8;

  WALAHEAD_VECTOR static __m256i Broadcast(uint32_t value) {
    return _mm256_set1_epi32(static_cast<int>(value));
  }

  WALAHEAD_VECTOR static unsigned Matches(const BlockNumber* group, BlockNumber block) {
    const __m256i blocks = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(group));
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(blocks, Broadcast(block))));
  }

  WALAHEAD_VECTOR static void SetLane(BlockNumber* group, uint32_t lane, BlockNumber block) {
    auto* const at = reinterpret_cast<__m256i*>(group);
    const __m256i chosen =
        _mm256_cmpeq_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), Broadcast(lane));
    _mm256_storeu_si256(at, _mm256_blendv_epi8(_mm256_loadu_si256(at), Broadcast(block), chosen));
  }
#else
  static constexpr size_t kLanes = 4;
  static constexpr uint32x4_t kLaneBits = {1, 2, 4, 8};

  static unsigned Matches(const BlockNumber* group, BlockNumber block) {
    return vaddvq_u32(vandq_u32(vceqq_u32(vld1q_u32(group), vdupq_n_u32(block)), kLaneBits));
  }

  static void SetLane(BlockNumber* group, uint32_t lane, BlockNumber block) {
    const uint32x4_t chosen = vceqq_u32(kLaneBits, vdupq_n_u32(1U << lane));
    vst1q_u32(group, vbslq_u32(chosen, vdupq_n_u32(block), vld1q_u32(group)));
  }
#endif

  std::vector<BlockNumber> blocks_;
  std::vector<BlockKey> keys_;
  size_t oldest_ = 0;
};

// In place of the template, into which code for other instructions could not be inlined.
WALAHEAD_VECTOR __attribute__((noinline, flatten)) inline size_t CountFound(VectorWindow& cache,
                                                                            BlockKeys keys) {
  size_t found = 0;
  for (const BlockKey& key : keys) found += cache.Remember(key, 0) ? 1 : 0;
  return found;
}

}  // namespace walahead::bench
