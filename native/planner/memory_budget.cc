#include "planner/memory_budget.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace walahead {
namespace {

// Losing fewer pages than this share is chance, not memory pressure.
constexpr double kPressureShare = 0.02;
// The budget halves under pressure, no more often than this, and takes a minute to double again.
constexpr double kShrinkSeconds = 0.5;
constexpr double kDoublingSeconds = 60;
// Whatever the pressure: this holds more pages than a well-tuned server has in flight.
constexpr uint64_t kFloorBytes = uint64_t{8} << 20;

// So many pages read again within this time are no accident.
constexpr uint64_t kManyRereads = 128;
constexpr double kRereadSeconds = 60;

// In a cache that has been outgrown, a page that is kept saves a whole read, and one that is read
// further ahead next to nothing.
constexpr uint64_t kOutgrownDivisor = 8;
// Redo may get through the whole window unseen, and what it writes meanwhile needs room too.
constexpr uint64_t kTurnsDivisor = 8;

// With the server's prefetcher on, such a cache fills with dirty pages and a clean one lasts only
// moments. This is as much as that prefetcher has in flight when it is well tuned.
constexpr uint64_t kBesideServerBytes = uint64_t{3} << 20;

}  // namespace

void MemoryBudget::Set(uint64_t max_cache_bytes, uint64_t room_bytes) {
  max_cache_ = max_cache_bytes;
  room_ = room_bytes;
}

void MemoryBudget::Observe(const ReadWindow& window, double lost, double now) {
  const double elapsed = now - std::exchange(observed_at_, now);
  shrunk_ = std::min<double>(shrunk_ * std::exp2(elapsed / kDoublingSeconds), kUnlimited);
  if (lost > kPressureShare && now - shrunk_at_ >= kShrinkSeconds) {
    const uint64_t used = std::min(window.blocks() * block_size_, bytes());
    shrunk_ = static_cast<double>(std::max(used / 2, kFloorBytes));
    shrunk_at_ = now;
  }

  const bool many = window.reread_blocks() - rereads_seen_ >= kManyRereads;
  if (many || now - rereads_seen_at_ > kRereadSeconds) {
    rereading_ = many;
    rereads_seen_ = window.reread_blocks();
    rereads_seen_at_ = now;
  }
}

uint64_t MemoryBudget::bytes() const {
  uint64_t share = kUnlimited;
  if (outgrown())
    share =
        server_prefetches_ ? kBesideServerBytes : std::max(room_ / kOutgrownDivisor, kFloorBytes);
  return std::min({max_cache_, static_cast<uint64_t>(shrunk_), share});
}

// The rest is for the window, for what redo writes unseen, and for pages on their way to the disk.
// Were the cache ever full, the kernel would write all that is dirty.
uint64_t MemoryBudget::held_blocks() const { return room_blocks() * 5 / 8; }

// Each miss brings up to two pages into the cache: the one that is read, and the victim.
ReadWindow::Limits MemoryBudget::limits() const {
  const uint64_t blocks = bytes() / block_size_;
  return {.blocks = blocks - blocks / 8,
          .turns = std::max(blocks, room_blocks() / (outgrown() ? kTurnsDivisor : 2))};
}

}  // namespace walahead
