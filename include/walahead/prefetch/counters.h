// What a prefetcher decides about a block reference, and the server's counters of that.
#pragma once

#include <cstdint>
#include <string_view>

#include "walahead/wal/record.h"

namespace walahead {

enum class Outcome : uint8_t {
  // A read was started.
  kPrefetch,
  // The page is in shared buffers.
  kHit,
  // Redo will initialise the page.
  kSkipInit,
  // The page does not exist yet.
  kSkipNew,
  // The record has an image of the page.
  kSkipFpw,
  // The page was seen recently.
  kSkipRep,
  // Not in the main fork, so the server neither prefetches nor counts it.
  kOtherFork,
};

// As the columns of pg_stat_recovery_prefetch.
inline std::string_view OutcomeName(Outcome outcome) {
  constexpr std::string_view kNames[] = {"prefetch", "hit",      "skip_init", "skip_new",
                                         "skip_fpw", "skip_rep", "other_fork"};
  return kNames[static_cast<uint8_t>(outcome)];
}

class Counters {
 public:
  uint64_t operator[](Outcome outcome) const { return counts_[static_cast<uint8_t>(outcome)]; }
  void Count(Outcome outcome) { ++counts_[static_cast<uint8_t>(outcome)]; }

 private:
  uint64_t counts_[static_cast<uint8_t>(Outcome::kOtherFork) + 1] = {};
};

struct Decision {
  Lsn lsn;
  BlockRef ref;
  Outcome outcome;
};

}  // namespace walahead
