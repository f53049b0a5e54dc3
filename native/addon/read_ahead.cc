// What lib/core/bindings/read-ahead.ts declares.
#include "addon/monitor.h"
#include "addon/replay_options.h"
#include "addon/runtime.h"
#include "addon/source_options.h"
#include "base/free_memory.h"
#include "planner/read_ahead_driver.h"

namespace walahead::addon {
namespace {

Napi::Value TotalsToJs(Napi::Env env, const ReadAheadTotals& totals) {
  return JsObject(env)
      .Set("blocks", totals.blocks)
      .Set("cachedBlocks", totals.cached_blocks)
      .Set("evictedBlocks", totals.evicted_blocks)
      .Set("releasedBlocks", totals.released_blocks)
      .Set("writtenBlocks", totals.written_blocks)
      .Set("reads", totals.reads)
      .Set("readBytes", totals.read_bytes)
      .Set("fetches", totals.fetches)
      .Set("failedFetches", totals.failed_fetches);
}

Napi::Value PlannerToJs(Napi::Env env, const PlannerStatus& planner) {
  return JsObject(env)
      .Set("idle", planner.idle)
      .Set("scannedLsn", BigInt{planner.scanned})
      .Set("warmedLsn", BigInt{planner.warmed})
      .Set("waitingFor", planner.waiting_for)
      .Set("horizonFull", planner.full)
      .Set("horizonBytes", planner.budget_bytes)
      .Set("maxCache", planner.max_cache_bytes)
      .Set("outgrown", planner.outgrown)
      .Set("pendingBlocks", planner.pending_blocks)
      .Set("neededBlocks", planner.needed_blocks)
      .Set("wastedPrefetches", planner.wasted_prefetches)
      .Set("fetchTrouble", planner.fetch_trouble)
      .Set("residencyKnown", planner.residency_known)
      .Set("iops", planner.iops)
      .Set("bytesPerSecond", planner.bytes_per_second);
}

WALAHEAD_BINDING(openReadAhead) {
  const Fields fields(info[0]);
  DriverOptions options{
      fields.Get<std::string>("reader") == "warm" ? Reader::kWarm : Reader::kFollow,
      {ToSourceOptions(fields), ToPlannerOptions(fields)}};
  fields.Read("clusterRestoreCommand", options.runs_cluster_command);
  fields.Read("requestBytes", options.given.request_bytes);
  fields.Read("maxCache", options.given.max_cache_bytes);
  fields.Read("reach", options.given.reach);
  fields.Read("walIsFinal", options.given.wal_is_final);
  return MakeHandle(info.Env(), std::make_shared<ReadAheadDriver>(options), kThreadBytes);
}

WALAHEAD_BINDING(updateReadAhead) {
  const auto driver = FromHandle<ReadAheadDriver>(info[0]);
  const auto server = FromHandle<MonitoredServer>(info[1]);
  driver->Update(server->latest);
  if (const auto planner = driver->status().planner;
      planner && planner->iops && planner->bytes_per_second)
    server->estimator.learner().SetDisk({*planner->iops, *planner->bytes_per_second});
  return info.Env().Undefined();
}

WALAHEAD_BINDING(readAheadStatus) {
  const Napi::Env env = info.Env();
  const auto driver = FromHandle<ReadAheadDriver>(info[0]);
  const ReadAheadStatus status = driver->status();
  JsObject object(env);
  if (status.planner) object.Set("plan", PlannerToJs(env, *status.planner));
  if (const auto& failure = status.failure) {
    object.Set(
        "failure",
        JsObject(env).Set("code", ErrorCodeName(failure->code())).Set("message", failure->what()));
  }
  return object.Set("totals", TotalsToJs(env, status.totals))
      .Set("hasWork", status.has_work)
      .Set("awaitsTurn", status.awaits_turn)
      .Set("failures", status.failures)
      .Set("warnings", ToJsArray(env, driver->task().TakeWarnings()))
      .Set("notes", ToJsArray(env, driver->task().TakeNotes()));
}

WALAHEAD_BINDING(readerOf) {
  constexpr const char* kNames[] = {"warm", "follow", "walahead-restore"};
  const std::optional<Reader> reader = ReaderOf(FromJs<std::string>(info[0], "pgdata"));
  return reader ? ToJs(info.Env(), kNames[static_cast<int>(*reader)]) : info.Env().Null();
}

WALAHEAD_BINDING(defaultMaxCache) { return ToJs(info.Env(), DefaultMaxCache()); }

}  // namespace
}  // namespace walahead::addon
