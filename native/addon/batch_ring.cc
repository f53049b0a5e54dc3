// The batch ring over JavaScript's batches. Those stay in lib/index-scan/batch-ring.ts, and the
// ring holds a ticket for each. The callbacks come with every call, so no reference keeps a dropped
// ring alive.
#include "walahead/index/batch_ring.h"

#include "addon/runtime.h"

namespace walahead::addon {
namespace {

// Both lists are repeated in batch-ring.ts.
enum class RingOperation : uint8_t { kNext, kPrevious, kPrefetch, kMark, kRestore, kReset, kSize };
constexpr double kNoItem = -1;
constexpr double kPaused = -2;

class Ticket {
 public:
  Ticket(uint32_t id, uint32_t length, std::vector<uint32_t>& released)
      : id_(id), length_(length), released_(released) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { released_.push_back(id_); }

  uint32_t id() const { return id_; }
  size_t size() const { return length_; }

 private:
  uint32_t id_;
  uint32_t length_;
  std::vector<uint32_t>& released_;
};

class TicketRing {
 public:
  explicit TicketRing(unsigned capacity)
      : ring_([this](const Ticket* from, Direction way) { return Load(from, way); }, capacity) {}

  double Run(RingOperation operation, Napi::Function load, Napi::Function release) {
    load_ = load;
    release_ = release;
    const double result = Apply(operation);
    ReportReleased();
    return result;
  }

 private:
  using Ring = BatchRing<Ticket>;

  // One number crosses much faster than an object.
  static double Pack(Ring::Item item) {
    return item ? static_cast<double>((uint64_t{item.batch->id()} << 32) | item.index) : kNoItem;
  }

  double Apply(RingOperation operation) {
    switch (operation) {
      case RingOperation::kNext:
        return Pack(ring_.Next(Direction::kForward));
      case RingOperation::kPrevious:
        return Pack(ring_.Next(Direction::kBackward));
      case RingOperation::kPrefetch: {
        const Ring::Item item = ring_.Prefetch();
        return item || ring_.PrefetchEnded() ? Pack(item) : kPaused;
      }
      case RingOperation::kMark:
        return ring_.Mark() ? 0 : kNoItem;
      case RingOperation::kRestore:
        return Pack(ring_.Restore());
      case RingOperation::kReset:
        ring_.Reset();
        return 0;
      case RingOperation::kSize:
        return ring_.size();
    }
    return kNoItem;
  }

  std::unique_ptr<Ticket> Load(const Ticket* from, Direction direction) {
    // What a turn has released, since the load may throw.
    ReportReleased();
    const Napi::Env env = load_.Env();
    const Napi::HandleScope scope(env);
    const Napi::Value loaded = load_.Call({from != nullptr ? ToJs(env, from->id()) : env.Null(),
                                           ToJs(env, direction == Direction::kForward)});
    if (loaded.IsUndefined()) return nullptr;
    const Fields fields(loaded);
    return std::make_unique<Ticket>(fields.Get<uint32_t>("id"), fields.Get<uint32_t>("length"),
                                    released_);
  }

  void ReportReleased() {
    if (released_.empty()) return;
    const Napi::HandleScope scope(release_.Env());
    for (const uint32_t id : std::exchange(released_, {})) {
      release_.Call({ToJs(release_.Env(), id)});
    }
  }

  // Valid only during Run.
  Napi::Function load_;
  Napi::Function release_;
  // Before the ring, whose tickets write here as they go.
  std::vector<uint32_t> released_;
  Ring ring_;
};

WALAHEAD_BINDING(openRing) {
  return MakeHandle(info.Env(), std::make_shared<TicketRing>(FromJs<uint8_t>(info[0], "capacity")));
}

WALAHEAD_BINDING(runRing) {
  const auto ring = FromHandle<TicketRing>(info[0]);
  const auto operation = static_cast<RingOperation>(FromJs<uint8_t>(info[1], "operation"));
  Require(info[2].IsFunction() && info[3].IsFunction(), info.Env(), "callbacks", "functions");
  return ToJs(info.Env(),
              ring->Run(operation, info[2].As<Napi::Function>(), info[3].As<Napi::Function>()));
}

}  // namespace
}  // namespace walahead::addon
