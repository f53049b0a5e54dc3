// A policy decides what to read ahead, and when each record goes to redo.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "walahead/planner/planner_options.h"
#include "walahead/prefetch/prefetcher.h"
#include "walahead/replay/redo.h"
#include "walahead/wal/source.h"

namespace walahead {

// Here the planner shares redo's thread, which must not block on a full device queue; and with the
// pread engine each read needs a thread.
inline constexpr unsigned kMergedInFlight = 64;

// The settings of the server that is imitated.
struct ServerSettings {
  uint32_t shared_buffers = (128 << 20) / kBlockSize;
  // Where not given, that version's default.
  std::optional<uint32_t> io_concurrency;
  uint32_t decode_buffer_bytes = uint32_t{512} << 10;

  PrefetcherSettings ForPrefetcher(int version) const;
};

struct PolicyContext {
  Redo& redo;
  PrefetcherSettings prefetcher;
  PlannerOptions planner;
  // Opens the same WAL again, for a policy that looks further ahead than it could keep batches.
  std::function<std::unique_ptr<RecordSource>()> open_wal;
  // All that the page cache holds, if that is known.
  std::optional<uint64_t> page_cache_bytes;
  // The policy's own processor time counts for nothing, so it may take a short cut to its answers.
  bool modelled = false;
};

// It is handed the WAL a batch at a time, so several policies can share one decoding.
class Policy {
 public:
  Policy() = default;
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  virtual ~Policy() = default;

  // Every record must reach redo, in order, by the time that Finish returns.
  virtual void Feed(const BatchPtr& batch) = 0;
  virtual void Finish() {}

  virtual Counters counters() const { return {}; }
};

// An analysis calls it from several threads at once.
using PolicyFactory = std::function<std::unique_ptr<Policy>(const PolicyContext&)>;

// The server's prefetcher with any recent-block cache.
template <RecentCache Recent>
class LookAheadPolicy final : public Policy {
 public:
  LookAheadPolicy(const PolicyContext& context, Recent recent, bool remember_overwrites)
      : prefetcher_(context.redo, std::move(recent),
                    {context.prefetcher.io_concurrency, context.prefetcher.decode_buffer_bytes,
                     remember_overwrites, context.prefetcher.decisions}) {}

  void Feed(const BatchPtr& batch) override { prefetcher_.Feed(batch); }
  void Finish() override { prefetcher_.Finish(); }
  Counters counters() const override { return prefetcher_.counters(); }

 private:
  Prefetcher<Recent, Redo> prefetcher_;
};

// `make_policy`'s policy, which fails at its finish if it has not given redo each record once.
PolicyFactory Checked(PolicyFactory make_policy);

// As on the server, a concurrency of 0 turns the prefetcher off: the policy is then "off".
PolicyFactory WhilePrefetching(PolicyFactory make_policy);

// The server's prefetcher with a copy of `empty` for each run. With `remember_overwrites`, blocks
// that have an image or will be initialised are remembered too.
template <RecentCache Recent>
PolicyFactory LookAheadWith(Recent empty, bool remember_overwrites) {
  return WhilePrefetching([=, empty = std::move(empty)](const PolicyContext& context) {
    return std::make_unique<LookAheadPolicy<Recent>>(context, empty, remember_overwrites);
  });
}

// "window:16" is "window" and 16. A capacity that is no number is 0.
std::pair<std::string, std::optional<uint32_t>> SplitPolicyName(const std::string& name);

// "off", "window", "window-fpw", "hash" or "merged". A capacity may follow a colon: entries of the
// window or the table, or for "merged" the blocks that may be warmed ahead.
PolicyFactory NamedPolicy(const std::string& name);

}  // namespace walahead
