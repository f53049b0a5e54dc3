// What lib/core/bindings/planner.ts declares.
#include "addon/bindings.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/source_options.h"
#include "base/free_memory.h"
#include "planner/cluster_read_ahead.h"

namespace walahead::addon {
namespace {

struct Session {
  explicit Session(ReadAheadOptions options) : read_ahead(std::move(options), *task) {}

  const std::shared_ptr<Task> task = std::make_shared<Task>();
  ClusterReadAhead read_ahead;
};

// A copy, since the session may be closed before the result is built.
struct Status {
  Status(const ClusterReadAhead& read_ahead, bool is_idle)
      : Status(read_ahead.planner(), read_ahead.scout(), is_idle) {
    if (read_ahead.archive()) fetching = read_ahead.archive()->account();
  }

  Status(const ReadPlanner& planner, const Scout& scout, bool is_idle)
      : idle(is_idle),
        scanned(scout.scanned()),
        warmed(planner.first_pending().value_or(scanned)),
        waiting_for(scout.end() == nullptr ? std::nullopt : std::optional(scout.end()->detail)),
        full(scout.full()),
        budget_bytes(planner.budget_bytes()),
        pending_blocks(planner.pending_blocks()),
        counters(planner.horizon().counters()),
        evicted_blocks(planner.horizon().evicted_blocks()),
        reads(planner.reads()),
        read_bytes(planner.read_bytes()),
        residency_known(planner.horizon().residency_known()),
        disk(planner.disk()) {}

  bool idle;
  Lsn scanned;
  Lsn warmed;
  std::optional<std::string> waiting_for;
  bool full;
  uint64_t budget_bytes;
  uint64_t pending_blocks;
  Counters counters;
  uint64_t evicted_blocks;
  uint64_t reads;
  uint64_t read_bytes;
  bool residency_known;
  DiskEstimator disk;
  FetchedArchive::Account fetching;
};

Napi::Value StatusToJs(Napi::Env env, const Status& status) {
  return JsObject(env)
      .Set("idle", status.idle)
      .Set("scannedLsn", BigInt{status.scanned})
      .Set("warmedLsn", BigInt{status.warmed})
      .Set("waitingFor", status.waiting_for)
      .Set("horizonFull", status.full)
      .Set("horizonBytes", status.budget_bytes)
      .Set("pendingBlocks", status.pending_blocks)
      .Set("blocks", status.counters[Outcome::kPrefetch])
      .Set("cachedBlocks", status.counters[Outcome::kHit])
      .Set("evictedBlocks", status.evicted_blocks)
      .Set("reads", status.reads)
      .Set("readBytes", status.read_bytes)
      .Set("fetches", status.fetching.fetched)
      .Set("failedFetches", status.fetching.failed)
      .Set("fetchTrouble", status.fetching.trouble)
      .Set("residencyKnown", status.residency_known)
      .Set("iops", status.disk.iops())
      .Set("bytesPerSecond", status.disk.bytes_per_second());
}

Napi::Value Open(const Napi::CallbackInfo& info) {
  const Fields fields(info[0]);
  ReadAheadOptions options{ToSourceOptions(fields), ToPlannerOptions(fields)};
  fields.Read("requestBytes", options.request_bytes);
  fields.Read("reach", options.reach);
  fields.Read("walIsFinal", options.wal_is_final);
  return MakeHandle(info.Env(), std::make_shared<Session>(std::move(options)));
}

Napi::Value Step(const Napi::CallbackInfo& info) {
  const auto session = FromHandle<Session>(info[0]);
  const Fields step(info[1]);
  auto work = [session, position = step.Get<Lsn>("position"),
               max_cache = step.Get<uint64_t>("maxCache"),
               seconds = step.Get<double>("milliseconds") / 1000](Task&) {
    const bool idle = session->read_ahead.Step(position, max_cache, seconds);
    return Status(session->read_ahead, idle);
  };
  return StartJob(info.Env(), std::move(work), StatusToJs, session->task);
}

Napi::Value GetFreeMemory(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), FreeMemory(FromJs<std::string>(info[0], "root")));
}

Napi::Value GetDefaultMaxCache(const Napi::CallbackInfo& info) {
  return ToJs(info.Env(), DefaultMaxCache());
}

}  // namespace

void ExportReadAhead(Napi::Object exports) {
  Export(exports, "freeMemory", GetFreeMemory);
  Export(exports, "defaultMaxCache", GetDefaultMaxCache);
  Export(exports, "openReadAhead", Open);
  Export(exports, "stepReadAhead", Step);
}

}  // namespace walahead::addon
