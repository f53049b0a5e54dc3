// A policy decides what to read ahead, and when each record goes to redo.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "planner/read_planner.h"
#include "prefetch/prefetcher.h"
#include "replay/redo.h"
#include "wal/source.h"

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

  PrefetcherSettings ForPrefetcher(int version) const {
    return {io_concurrency.value_or(ReleaseOf(version).default_io_concurrency),
            decode_buffer_bytes};
  }
};

struct PolicyContext {
  Redo& redo;
  PrefetcherSettings prefetcher;
  PlannerOptions planner;
  // Opens the same WAL again, for a policy that looks further ahead than it could keep batches.
  std::function<std::unique_ptr<RecordSource>()> open_wal;
  // All that the page cache holds, if that is known.
  std::optional<uint64_t> page_cache_bytes;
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

// "off", "window", "window-fpw", "hash" or "merged". A capacity may follow a colon: entries of the
// window or the table, or for "merged" the blocks that may be warmed ahead.
PolicyFactory NamedPolicy(const std::string& name);

}  // namespace walahead
