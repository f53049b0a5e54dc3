#include "walahead/index/batch_ring.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace walahead {
namespace {

constexpr Direction kForward = Direction::kForward;
constexpr Direction kBackward = Direction::kBackward;

// Cuts the numbers from 0 into batches, and counts how often each batch that it gave is released.
class Numbers {
 public:
  struct Batch {
    Numbers& owner;
    size_t serial;
    int number;

    ~Batch() { ++owner.releases_[serial]; }
    size_t size() const { return owner.starts_[number + 1] - owner.starts_[number]; }
  };
  using Ring = BatchRing<Batch>;

  explicit Numbers(const std::vector<int>& sizes) {
    for (const int size : sizes) starts_.push_back(starts_.back() + size);
  }

  Ring::Source source() {
    return [this](const Batch* from, Direction direction) -> std::unique_ptr<Batch> {
      if (failing) throw Error(ErrorCode::kIo, "no batch");
      const int batches = static_cast<int>(starts_.size()) - 1;
      const int outside = direction == kForward ? -1 : batches;
      const int number = (from != nullptr ? from->number : outside) + static_cast<int>(direction);
      if (number < 0 || number >= batches) return nullptr;
      releases_.push_back(0);
      return std::unique_ptr<Batch>(new Batch{*this, releases_.size() - 1, number});
    };
  }

  // -1 for no item.
  int ValueOf(Ring::Item item) const {
    return item ? starts_[item.batch->number] + static_cast<int>(item.index) : -1;
  }

  int count() const { return starts_.back(); }
  size_t loads() const { return releases_.size(); }
  size_t live() const { return std::ranges::count(releases_, 0); }
  bool AllReleasedOnce() const { return std::ranges::count(releases_, 1) == std::ssize(releases_); }

  bool failing = false;

 private:
  std::vector<int> starts_ = {0};
  std::vector<int> releases_;
};

// Does each operation on a ring and on plain indexes into the numbers, and compares.
class Model {
 public:
  Model(Numbers& numbers, unsigned capacity)
      : numbers_(numbers), ring_(numbers.source(), capacity) {}

  void Next(Direction direction) {
    const int step = static_cast<int>(direction);
    if (step != step_) ahead_.reset();
    step_ = step;
    at_ = std::clamp(at_.value_or(step > 0 ? -1 : numbers_.count()) + step, -1, numbers_.count());
    if (ahead_ && (*ahead_ - *at_) * step < 0) ahead_.reset();
    ASSERT_EQ(numbers_.ValueOf(ring_.Next(direction)), Exists(*at_) ? *at_ : -1);
  }

  void Prefetch() {
    const int wanted = ahead_ ? *ahead_ + step_ : at_.value_or(-1);
    const int got = numbers_.ValueOf(ring_.Prefetch());
    if (got >= 0) {
      ASSERT_EQ(got, wanted);
      ASSERT_EQ(ring_.lead(), (got - *at_) * step_);
      ahead_ = got;
    } else if (ring_.PrefetchEnded()) {
      ASSERT_FALSE(Exists(wanted));
    } else {
      ASSERT_TRUE(!at_ || ring_.full());
    }
  }

  void Mark() {
    ASSERT_EQ(ring_.Mark(), at_ && Exists(*at_));
    if (at_ && Exists(*at_)) mark_ = at_;
  }

  void Restore() {
    ASSERT_EQ(numbers_.ValueOf(ring_.Restore()), mark_.value_or(-1));
    if (!mark_) return;
    at_ = mark_;
    ahead_.reset();
  }

  void Reset() {
    ring_.Reset();
    at_ = ahead_ = mark_ = std::nullopt;
    ASSERT_EQ(numbers_.live(), 0U);
  }

  // The ring's own batches, and at most a marked one besides.
  void CheckHoldings() { ASSERT_LE(numbers_.live(), ring_.size() + (mark_ ? 1 : 0)); }

 private:
  bool Exists(int value) const { return value >= 0 && value < numbers_.count(); }

  Numbers& numbers_;
  Numbers::Ring ring_;
  std::optional<int> at_;
  std::optional<int> ahead_;
  std::optional<int> mark_;
  int step_ = 1;
};

void RunRandomOperations(Model& model, std::mt19937& random) {
  for (int round = 0; round < 300 && !testing::Test::HasFailure(); ++round) {
    const unsigned choice = random() % 20;
    // Some runs are long enough to wrap the positions, and to reach either end.
    const unsigned steps = 1 + random() % (random() % 8 == 0 ? 900 : 6);
    const unsigned prefetches = random() % 4;
    if (choice < 11) {
      for (unsigned i = 0; i < steps; ++i) {
        model.Next(choice < 7 ? kForward : kBackward);
        for (unsigned n = 0; n < prefetches; ++n) model.Prefetch();
      }
    } else if (choice < 13) {
      for (unsigned i = 0; i < steps; ++i) model.Prefetch();
    } else if (choice < 16) {
      model.Mark();
    } else if (choice < 19) {
      model.Restore();
    } else {
      model.Reset();
    }
    model.CheckHoldings();
  }
}

TEST(BatchRing, AgreesWithAPlainArrayAndReleasesEveryBatchOnce) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<int> sizes(600);
    for (int& size : sizes) size = static_cast<int>(random() % 4);
    Numbers numbers(sizes);
    {
      Model model(numbers, seed % 2 == 0 ? kBatchRingSlots : 1 + seed / 2 % 5);
      RunRandomOperations(model, random);
    }
    EXPECT_GT(numbers.loads(), 256U);
    EXPECT_TRUE(numbers.AllReleasedOnce());
  }
}

TEST(BatchRing, ReleasesTheMarkedBatchOnceWhenAnotherFollowsIt) {
  for (const bool by_reset : {false, true}) {
    Numbers numbers({1, 1, 1});
    {
      Numbers::Ring ring(numbers.source());
      ring.Next(kForward);
      ASSERT_TRUE(ring.Mark());
      while (ring.Prefetch()) continue;
      ASSERT_EQ(ring.size(), 3U);
      if (by_reset) ring.Reset();
      EXPECT_EQ(numbers.live(), by_reset ? 0U : 3U);
    }
    EXPECT_TRUE(numbers.AllReleasedOnce());
  }
}

TEST(BatchRing, TheMarkOutlivesItsSlotWhereverThePositionsHaveWrappedTo) {
  for (int distance = 1; distance <= 520; ++distance) {
    Numbers numbers(std::vector<int>(600, 1));
    Numbers::Ring ring(numbers.source());
    ring.Next(kForward);
    ring.Mark();
    for (int i = 0; i < distance; ++i) ring.Next(kForward);
    ASSERT_EQ(numbers.live(), 2U);
    const size_t loads = numbers.loads();
    ASSERT_EQ(numbers.ValueOf(ring.Restore()), 0);
    ASSERT_EQ(numbers.loads(), loads);
    ASSERT_EQ(numbers.ValueOf(ring.Next(kForward)), 1);
  }
}

TEST(BatchRing, StaysPutWhenTheSourceThrows) {
  Numbers numbers({1, 0, 1});
  Numbers::Ring ring(numbers.source());
  ring.Next(kForward);
  ring.Prefetch();
  numbers.failing = true;
  EXPECT_THROW(ring.Prefetch(), Error);
  EXPECT_THROW(ring.Next(kForward), Error);
  numbers.failing = false;
  EXPECT_EQ(numbers.ValueOf(ring.Prefetch()), 1);
  EXPECT_EQ(numbers.ValueOf(ring.Next(kForward)), 1);
}

}  // namespace
}  // namespace walahead
