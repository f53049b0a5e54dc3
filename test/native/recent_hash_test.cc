// Expiry, which only the prefetcher uses. test/embed/recent.test.ts covers the rest.
#include "walahead/prefetch/recent_hash.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace walahead {
namespace {

TEST(RecentHashTest, AgreesWithAModelThatReallyRemovesWhatExpires) {
  for (unsigned seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
    RecentHash hash(size_t{4} << seed % 6);
    std::vector<std::deque<std::pair<BlockKey, Lsn>>> sets(hash.capacity() / 2);
    for (Lsn lsn = 100; lsn < 3000; lsn += below(2)) {
      const BlockKey key{{below(2), below(2), below(2)}, below(seed)};
      auto& set = sets.at(hash.SetOf(key));
      const bool held = std::ranges::any_of(set, [&](auto& entry) { return entry.first == key; });
      ASSERT_EQ(hash.Contains(key), held);
      ASSERT_EQ(hash.Remember(key, lsn), held);
      if (!held) set.emplace_back(key, lsn);
      if (set.size() > 2) set.pop_front();

      if (below(10) != 0) continue;
      const Lsn replayed = lsn - below(100);
      hash.Expire(replayed);
      for (auto& each : sets)
        std::erase_if(each, [&](const auto& entry) { return entry.second < replayed; });
    }
  }
}

}  // namespace
}  // namespace walahead
