// Stresses SpscRing and Producer; `npm run test:sanitized` does so under ThreadSanitizer.
//
// Items own memory, so that a missing release or acquire shows as a race. A lost wake-up hangs.
#include "base/spsc_ring.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>

#include "base/producer.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

using Item = std::unique_ptr<int>;

// Holds a thread up before one step in `period`; with 0, never.
class Dawdler {
 public:
  Dawdler(unsigned period, unsigned seed) : period_(period), random_(seed) {}

  void Step() {
    if (period_ == 0 || random_() % period_ != 0) return;
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 100));
  }

 private:
  unsigned period_;
  std::minstd_rand random_;
};

// Makes 0 to count - 1, and then ends or fails.
auto Counting(int count, bool fail = false, Dawdler dawdler = {0, 1}) {
  return [=, next = 0]() mutable -> std::optional<Item> {
    dawdler.Step();
    if (next < count) return std::make_unique<int>(next++);
    if (fail) throw std::runtime_error("after " + std::to_string(count));
    return std::nullopt;
  };
}

void ExpectCount(Producer<Item>& producer, int count, Dawdler dawdler = {0, 1}) {
  for (int expected = 0; expected < count; ++expected) {
    dawdler.Step();
    const std::optional<Item> item = producer.Next();
    ASSERT_TRUE(item);
    ASSERT_EQ(**item, expected);
  }
}

// The parameter is the capacity.
class RingTest : public testing::TestWithParam<size_t> {
 protected:
  static void PassItems(int count, unsigned producer_period, unsigned consumer_period) {
    Producer<Item> producer(GetParam(), Counting(count, false, {producer_period, 1}));
    ExpectCount(producer, count, {consumer_period, 2});
    EXPECT_FALSE(producer.Next());
    EXPECT_FALSE(producer.Next());
  }
};

INSTANTIATE_TEST_SUITE_P(Capacities, RingTest, testing::Values(1, 2, 3, 8, 64));

TEST_P(RingTest, KeepsOrderAtFullSpeed) { PassItems(20000, 0, 0); }
TEST_P(RingTest, KeepsOrderWithASlowProducer) { PassItems(1000, 2, 0); }
TEST_P(RingTest, KeepsOrderWithASlowConsumer) { PassItems(1000, 0, 2); }
TEST_P(RingTest, KeepsOrderWhenBothStall) { PassItems(5000, 20, 20); }

TEST_P(RingTest, RunsNoFurtherAheadThanItsDepth) {
  std::atomic<size_t> made = 0;
  Producer<size_t> producer(GetParam(), [&] { return ++made; });
  Dawdler dawdler(4, 1);
  for (size_t taken = 0; taken < 500; ++taken) {
    dawdler.Step();
    // One more may be in the making.
    ASSERT_LE(made, taken + GetParam() + 1);
    producer.Next();
  }
}

TEST_P(RingTest, ThrowsAfterTheItemsBeforeTheError) {
  for (int count = 0; count < 100; ++count) {
    Producer<Item> producer(GetParam(), Counting(count, true));
    ExpectCount(producer, count, {16, static_cast<unsigned>(count) + 1});
    EXPECT_THROW(producer.Next(), std::runtime_error);
    EXPECT_THROW(producer.Next(), std::runtime_error);
  }
}

TEST_P(RingTest, CancellingAProducerFreesWhatItMade) {
  const auto token = std::make_shared<int>();
  for (int taken = 0; taken < 100; ++taken) {
    {
      Producer<std::shared_ptr<int>> producer(GetParam(), [&] { return token; });
      for (int i = 0; i < taken; ++i) producer.Next();
      Dawdler(2, taken + 1).Step();
    }
    ASSERT_EQ(token.use_count(), 1);
  }
}

TEST_P(RingTest, AnErrorThatIsNeverReachedIsDropped) {
  for (int count = 1; count < 50; ++count) {
    Producer<Item> producer(GetParam(), Counting(count, true));
    ExpectCount(producer, count - 1);
  }
}

TEST_P(RingTest, ClosingFromAThirdThreadEndsBothSidesAndLosesNothing) {
  for (unsigned round = 1; round <= 200; ++round) {
    SpscRing<Item> ring(GetParam());
    int pushed = 0;
    int popped = 0;
    const auto drain = [&](Dawdler dawdler) {
      for (std::optional<Item> item; (item = ring.Pop()); dawdler.Step())
        ASSERT_EQ(**item, popped++);
    };
    std::thread producer([&] {
      for (Dawdler dawdler(round % 3, round); ring.Push(std::make_unique<int>(pushed)); ++pushed)
        dawdler.Step();
    });
    std::thread consumer(drain, Dawdler(round % 2, round));
    Dawdler(1, round).Step();
    ring.Close();
    producer.join();
    consumer.join();
    // A push may have been under way while the ring was closed.
    drain({0, 1});
    ASSERT_EQ(popped, pushed);
  }
}

// Tells one sleep of a thread from the next, by its count of switches. Empty while it is awake.
std::string SleepOf(pid_t thread) {
  const std::string status = *ReadSmallFile(Concat("/proc/self/task/", thread, "/status"));
  if (status.find("State:\tS") == std::string::npos) return "";
  const size_t count = status.find("voluntary_ctxt_switches");
  return status.substr(count, status.find('\n', count) - count);
}

// The producer holds back until it has seen the consumer in one and the same sleep at many looks
// in a row. A consumer that spins or polls never gives it that, however slow the machine is.
TEST(RingIdleTest, AnIdleConsumerSleepsRatherThanSpinsOrPolls) {
  constexpr int kStillLooks = 50;
  constexpr int kMostLooks = 5000;
  std::atomic<bool> waiting = false;
  int still = 0;
  Producer<int> producer(8, [&, consumer = static_cast<pid_t>(syscall(SYS_gettid))] {
    waiting.wait(false);
    std::string before;
    for (int look = 0; look < kMostLooks && still < kStillLooks; ++look) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::string now = SleepOf(consumer);
      still = !now.empty() && now == before ? still + 1 : 0;
      before = now;
    }
    return std::nullopt;
  });
  waiting = true;
  waiting.notify_one();
  EXPECT_FALSE(producer.Next());
  EXPECT_EQ(still, kStillLooks);
  EXPECT_GT(producer.times().consumer_wait_seconds, 0);
}

}  // namespace
}  // namespace walahead
