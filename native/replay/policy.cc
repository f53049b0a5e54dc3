#include "walahead/replay/policy.h"

#include <tuple>

#include "cluster/releases.h"
#include "planner/read_planner.h"
#include "planner/scout.h"
#include "prefetch/indexed_window.h"
#include "walahead/prefetch/recent_hash.h"
#include "walahead/prefetch/recent_window.h"

namespace walahead {
namespace {

class OffPolicy final : public Policy {
 public:
  explicit OffPolicy(Redo& redo) : redo_(redo) {}

  void Feed(const BatchPtr& batch) override {
    for (const Record& record : batch->records) redo_.Apply(*batch, record);
  }

 private:
  Redo& redo_;
};

// A server with its prefetcher off, and the planner beside it. Here they share a thread, so that
// they can also share a modelled clock.
class MergedPolicy final : public Policy {
 public:
  MergedPolicy(const PolicyContext& context, const PlannerOptions& options)
      : redo_(context.redo),
        planner_(redo_.storage(), options),
        scout_(context.open_wal(), planner_) {
    if (context.page_cache_bytes)
      planner_.memory().Set(options.max_cache_bytes, *context.page_cache_bytes);
  }

  void Feed(const BatchPtr& batch) override {
    const Lsn start = batch->records.front().lsn;
    planner_.Advance(start);
    while (scout_.Scan() && scout_.scanned() < batch->records.back().end) {
    }
    planner_.SetEndInSight(scout_.end() != nullptr);
    planner_.Pump();
    for (const Record& record : batch->records) {
      // Time passes when redo waits for a page, so that is when reads complete.
      if (redo_.progress().misses != misses_ && !planner_.idle()) {
        misses_ = redo_.progress().misses;
        planner_.Advance(record.lsn);
        scout_.Scan();
        planner_.Pump();
      }
      redo_.Apply(*batch, record);
    }
  }

  Counters counters() const override { return planner_.counters(); }

 private:
  Redo& redo_;
  ReadPlanner planner_;
  Scout scout_;
  uint64_t misses_ = 0;
};

class CheckedPolicy final : public Policy {
 public:
  CheckedPolicy(std::unique_ptr<Policy> inner, const Redo& redo)
      : inner_(std::move(inner)), redo_(redo) {
    if (!inner_) throw Error(ErrorCode::kRefused, "the policy's factory made no policy.");
  }

  void Feed(const BatchPtr& batch) override {
    fed_ += batch->records.size();
    inner_->Feed(batch);
  }

  void Finish() override {
    inner_->Finish();
    if (redo_.progress().records == fed_) return;
    throw Error(ErrorCode::kRefused, "the policy was fed ", fed_, " records, but applied ",
                redo_.progress().records, ". It must pass each to Redo::Apply once.");
  }

  Counters counters() const override { return inner_->counters(); }

 private:
  const std::unique_ptr<Policy> inner_;
  const Redo& redo_;
  uint64_t fed_ = 0;
};

PolicyFactory Window(size_t capacity, bool remember_overwrites) {
  // Up to here, searching is as fast as an index.
  constexpr size_t kShortWindow = 32;
  return [=](const PolicyContext& context) {
    return context.modelled && capacity > kShortWindow
               ? LookAheadWith(IndexedWindow(capacity), remember_overwrites)(context)
               : LookAheadWith(RecentWindow(capacity), remember_overwrites)(context);
  };
}

}  // namespace

PrefetcherSettings ServerSettings::ForPrefetcher(int version) const {
  return {io_concurrency.value_or(ReleaseOf(version).default_io_concurrency), decode_buffer_bytes};
}

PolicyFactory Checked(PolicyFactory make_policy) {
  return [make = std::move(make_policy)](const PolicyContext& context) {
    return std::make_unique<CheckedPolicy>(make(context), context.redo);
  };
}

PolicyFactory WhilePrefetching(PolicyFactory make_policy) {
  return [make = std::move(make_policy)](const PolicyContext& context) -> std::unique_ptr<Policy> {
    if (context.prefetcher.io_concurrency == 0) return std::make_unique<OffPolicy>(context.redo);
    return make(context);
  };
}

std::pair<std::string, std::optional<uint32_t>> SplitPolicyName(const std::string& name) {
  const size_t colon = name.find(':');
  if (colon == std::string::npos) return {name, std::nullopt};
  return {name.substr(0, colon), ParseInteger<uint32_t>(name.substr(colon + 1)).value_or(0)};
}

PolicyFactory NamedPolicy(const std::string& name) {
  std::string kind;
  std::optional<uint32_t> capacity;
  std::tie(kind, capacity) = SplitPolicyName(name);

  if (capacity != 0U) {
    if (kind == "window" || kind == "window-fpw") {
      return Window(capacity.value_or(RecentWindow::kServerCapacity), kind == "window-fpw");
    }
    if (kind == "hash")
      return LookAheadWith(RecentHash(capacity.value_or(RecentHash::kDefaultCapacity)), true);
    if (name == "off") {
      return [](const PolicyContext& context) { return std::make_unique<OffPolicy>(context.redo); };
    }
    if (kind == "merged") {
      return [capacity](const PolicyContext& context) {
        PlannerOptions options = context.planner;
        options.max_in_flight = kMergedInFlight;
        if (capacity) options.max_cache_bytes = *capacity * kBlockSize;
        return std::make_unique<MergedPolicy>(context, options);
      };
    }
  }
  throw Error(ErrorCode::kBadInput, "there is no policy \"", name,
              "\". Use off, window, window-fpw, hash or merged.");
}

}  // namespace walahead
