// What lib/core/bindings/policy-bridge.ts declares.
#include "addon/policy_bridge.h"

#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "addon/runtime.h"
#include "prefetch/batched_recent.h"

namespace walahead::addon {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Most answers, and most next questions, come sooner than a sleeping thread could be woken.
constexpr auto kSpin = 50us;
constexpr auto kCancelCheck = 20ms;

}  // namespace

// One recovery under one policy, which has a memory of its own. A capacity of 0 is the default.
struct Asker {
  uint32_t run;
  uint32_t policy;
  uint32_t capacity;
};

struct Definition {
  std::string name;
  bool remember_overwrites;
};

class PolicyBridge {
 public:
  explicit PolicyBridge(std::vector<Definition> policies) : policies_(std::move(policies)) {}

  const std::vector<Definition>& policies() const { return policies_; }
  uint32_t NextRun() { return runs_++; }

  // For native threads. An empty batch tells of a checkpoint, or that the run is over.
  void Ask(const Asker& asker, const LookUps& batch, std::vector<uint8_t>& found, Task& task) {
    const std::lock_guard turn(turn_);
    Change([&] {
      asker_ = asker;
      batch_ = batch;
      asker_cpu_ = sched_getcpu();
      state_ = State::kAsked;
    });
    Spin(State::kAnswered, answerer_cpu_);
    if (!Await(State::kAnswered, task)) throw Error(ErrorCode::kAborted, "cancelled");
    const std::lock_guard lock(mutex_);
    found = found_;
  }

  bool AwaitQuestion(const Task& task) { return Await(State::kAsked, task); }

  // For the JavaScript thread. Calls copy(asker, batch), unless no question comes in time.
  template <typename Copy>
  bool Take(Clock::duration linger, Copy copy) {
    Spin(State::kAsked, asker_cpu_);
    if (!Sleep(State::kAsked, linger)) return false;
    const std::lock_guard lock(mutex_);
    copy(asker_, batch_);
    state_ = State::kTaken;
    return true;
  }

  void Answer(std::span<const uint8_t> found) {
    Change([&] {
      if (state_ != State::kTaken || found.size() > batch_.keys.size())
        throw Error(ErrorCode::kRefused, "this answer fits no question.");
      found_.assign(found.begin(), found.end());
      answerer_cpu_ = sched_getcpu();
      state_ = State::kAnswered;
    });
  }

  void Close() {
    Change([&] { closed_ = true; });
  }

 private:
  enum class State { kAsked, kTaken, kAnswered };

  template <typename Edit>
  void Change(Edit edit) {
    {
      const std::lock_guard lock(mutex_);
      edit();
    }
    changed_.notify_all();
  }

  // On the other side's core, spinning would only keep it from running.
  void Spin(State wanted, const std::atomic<int>& other_cpu) const {
    if (other_cpu == sched_getcpu()) return;
    for (const auto until = Clock::now() + kSpin; state_ != wanted && Clock::now() < until;) {
    }
  }

  bool Sleep(State wanted, Clock::duration limit) {
    if (state_ == wanted) return true;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, limit, [&] { return state_ == wanted || closed_; });
    return state_ == wanted;
  }

  // False if the task is cancelled or the bridge closed.
  bool Await(State wanted, const Task& task) {
    while (!Sleep(wanted, kCancelCheck)) {
      if (task.cancelled() || closed_) return false;
    }
    return true;
  }

  const std::vector<Definition> policies_;
  std::atomic<uint32_t> runs_ = 0;
  // Held from a question to its answer.
  std::mutex turn_;

  // Guards the rest. The atomics are also read without it.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<State> state_ = State::kAnswered;
  std::atomic<int> asker_cpu_ = -1;
  std::atomic<int> answerer_cpu_ = -1;
  std::atomic<bool> closed_ = false;
  Asker asker_{};
  LookUps batch_;
  std::vector<uint8_t> found_;
};

namespace {

// Jobs share the bridge itself, so the handle is never busy, and its end lets them go.
struct BridgeHandle {
  explicit BridgeHandle(std::vector<Definition> policies)
      : bridge(std::make_shared<PolicyBridge>(std::move(policies))) {}
  BridgeHandle(const BridgeHandle&) = delete;
  BridgeHandle& operator=(const BridgeHandle&) = delete;
  ~BridgeHandle() { bridge->Close(); }

  const std::shared_ptr<PolicyBridge> bridge;
};

class BridgePolicy final : public Policy {
 public:
  BridgePolicy(const PolicyContext& context, RememberAll ask, bool remember_overwrites)
      : ask_(std::move(ask)), inner_(context, BatchedRecent(ask_), remember_overwrites) {}

  void Feed(const BatchPtr& batch) override { inner_.Feed(batch); }
  Counters counters() const override { return inner_.counters(); }

  void Finish() override {
    inner_.Finish();
    std::vector<uint8_t> none;
    ask_({}, none);
  }

 private:
  const RememberAll ask_;
  LookAheadPolicy<BatchedRecent> inner_;
};

WALAHEAD_BINDING(openPolicyBridge) {
  Require(info[0].IsArray(), info.Env(), "policies", "an array");
  const auto list = info[0].As<Napi::Array>();
  std::vector<Definition> policies;
  for (uint32_t i = 0; i < list.Length(); ++i) {
    const Fields fields(list.Get(i));
    policies.push_back({fields.Get<std::string>("name"), fields.Get<bool>("rememberOverwrites")});
  }
  return JsObject(info.Env())
      .Set("handle", MakeHandle(info.Env(), std::make_shared<BridgeHandle>(std::move(policies))))
      .Set("maxLookUps", LookUps::kMaxCount);
}

WALAHEAD_BINDING(awaitLookUps) {
  const auto work = [bridge = FromHandle<BridgeHandle>(info[0])->bridge](Task& task) {
    return bridge->AwaitQuestion(task);
  };
  return StartJob(info.Env(), work, [](Napi::Env, bool asked) { return asked; });
}

template <typename T, typename Items>
void CopyInto(Napi::Value array, std::string_view name, const Items& items) {
  const auto to = std::as_writable_bytes(ElementsOf<T>(array, name));
  const auto from = std::as_bytes(std::span(items));
  Require(from.size() <= to.size(), array.Env(), name, "long enough for a batch");
  std::ranges::copy(from, to.begin());
}

WALAHEAD_BINDING(takeLookUps) {
  const auto copy = [&](const Asker& asker, const LookUps& batch) {
    const auto count = static_cast<uint32_t>(batch.keys.size());
    CopyInto<uint32_t>(info[2], "head", std::array{asker.run, asker.policy, asker.capacity, count});
    CopyInto<uint32_t>(info[3], "keys", batch.keys);
    CopyInto<uint64_t>(info[4], "lsns",
                       count > 0 ? std::span(batch.lsns) : std::span(&batch.checkpoint, 1));
    CopyInto<uint8_t>(info[5], "overwritten", batch.overwritten);
    CopyInto<uint8_t>(info[6], "pivotal", batch.pivotal);
  };
  const std::chrono::milliseconds linger(FromJs<uint8_t>(info[1], "lingerMs"));
  return ToJs(info.Env(), FromHandle<BridgeHandle>(info[0])->bridge->Take(linger, copy));
}

WALAHEAD_BINDING(answerLookUps) {
  FromHandle<BridgeHandle>(info[0])->bridge->Answer(ElementsOf<uint8_t>(info[1], "found"));
  return info.Env().Undefined();
}

}  // namespace

std::shared_ptr<PolicyBridge> ToPolicyBridge(Napi::Value value) {
  return value.IsUndefined() ? nullptr : FromHandle<BridgeHandle>(value)->bridge;
}

PolicyFactory OwnPolicy(const std::shared_ptr<PolicyBridge>& bridge, const std::string& name) {
  if (!bridge) return {};
  const auto [kind, capacity] = SplitPolicyName(name);
  const auto own = std::ranges::find(bridge->policies(), kind, &Definition::name);
  if (own == bridge->policies().end()) return {};
  return WhilePrefetching(
      [bridge, own, entries = capacity.value_or(0)](const PolicyContext& context) {
        const Asker asker{bridge->NextRun(),
                          static_cast<uint32_t>(own - bridge->policies().begin()), entries};
        const auto ask = [bridge, asker, &task = context.redo.task()](const LookUps& batch,
                                                                      std::vector<uint8_t>& found) {
          bridge->Ask(asker, batch, found, task);
        };
        return std::make_unique<BridgePolicy>(context, ask, own->remember_overwrites);
      });
}

}  // namespace walahead::addon
