// Times warm replays on one thread, through a naive queue and through the pipeline.
// bench/pipeline.ts runs it:
//
//   pipeline_bench REPEAT POLICY BUFFERS SCRATCH PGDATA START WAL...
//
// It prints one line of JSON for each run.
#include <algorithm>

#include "../support/harness.h"
#include "naive_queue.h"
#include "walahead/replay/replay.h"

namespace walahead::bench {
namespace {

struct Mark {
  Lsn lsn;
  double seconds;
};

// Notes when replay had come how far.
class MarkingPolicy final : public Policy {
 public:
  MarkingPolicy(std::unique_ptr<Policy> policy, std::vector<Mark>& marks)
      : policy_(std::move(policy)), marks_(marks) {}

  void Feed(const BatchPtr& batch) override {
    policy_->Feed(batch);
    marks_.push_back({batch->records.back().end, MonotonicSeconds()});
  }

  void Finish() override { policy_->Finish(); }
  Counters counters() const override { return policy_->counters(); }

 private:
  const std::unique_ptr<Policy> policy_;
  std::vector<Mark>& marks_;
};

// Bytes of WAL a second, in each tenth of the WAL.
std::vector<double> Rates(const std::vector<Mark>& marks) {
  constexpr Lsn kParts = 10;
  const Lsn length = marks.back().lsn - marks.front().lsn;
  std::vector<double> rates;
  auto from = marks.begin();
  for (Lsn part = 1; part <= kParts; ++part) {
    const auto to =
        std::ranges::lower_bound(marks, marks.front().lsn + length * part / kParts, {}, &Mark::lsn);
    if (to == from) continue;
    rates.push_back(static_cast<double>(to->lsn - from->lsn) / (to->seconds - from->seconds));
    from = to;
  }
  return rates;
}

void Measure(const char* contender, Replay& replay, const std::string& policy,
             const Replay::SourceWrapper& wrap = {}) {
  std::vector<Mark> marks;
  const PolicyFactory make_policy = [&](const PolicyContext& context) {
    return std::make_unique<MarkingPolicy>(NamedPolicy(policy)(context), marks);
  };
  const RunResult run = replay.Run(policy, make_policy, wrap);
  std::vector<uint64_t> counters;
  for (const Outcome outcome : {Outcome::kPrefetch, Outcome::kHit, Outcome::kSkipInit,
                                Outcome::kSkipNew, Outcome::kSkipFpw, Outcome::kSkipRep}) {
    counters.push_back(run.counters[outcome]);
  }
  JsonLine()
      .Add("contender", contender)
      .Add("seconds", run.seconds)
      .Add("cpuSeconds", run.cpu_seconds)
      .Add("producerBusySeconds", run.pipeline.producer_busy_seconds)
      .Add("producerWaitSeconds", run.pipeline.producer_wait_seconds)
      .Add("consumerBusySeconds", run.seconds - run.pipeline.consumer_wait_seconds)
      .Add("consumerWaitSeconds", run.pipeline.consumer_wait_seconds)
      .Add("bytesPerSecond", Rates(marks))
      .Add("digest", std::to_string(run.digest))
      .Add("counters", counters)
      .Print();
}

void Main(const Arguments& args) {
  const int repeat = std::stoi(args.at(0));
  const std::string& policy = args.at(1);
  ReplayOptions options{.wal = WalFrom(args, 5),
                        .server = {.shared_buffers = static_cast<uint32_t>(std::stoul(args.at(2)))},
                        .scratch = {.parent = args.at(3), .warm_cache = true}};
  options.wal.pgdata = args.at(4);

  Task task;
  options.pipeline = false;
  Replay alone(options, task);
  options.pipeline = true;
  Replay pipelined(options, task);
  for (int round = 0; round < repeat; ++round) {
    Measure("one-thread", alone, policy);
    Measure("naive", alone, policy,
            [](auto source) { return std::make_unique<NaiveQueue>(std::move(source)); });
    Measure("pipeline", pipelined, policy);
  }
}

}  // namespace
}  // namespace walahead::bench

int main(int argc, char** argv) {
  return walahead::bench::RunHarness(argc, argv, walahead::bench::Main);
}
